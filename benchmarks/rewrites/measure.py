"""Run `phasepoint optimize` on PolyBench/GPU, or on relax.cu at several sizes; print a table.

PolyBench/GPU (github.com/sgrauerg/polybenchGpu) is copied, never changed. With --emulate, no GPU is
needed: every candidate runs at a small size on the tests' CPU emulator, which checks its output
but says nothing of its speed.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
EMULATOR = HERE.parent.parent / "tests/optimize/emulator/bin/nvcc"
SIZES = "N|M|N[A-Z]"
ONE_DIMENSION = {"DIM_THREAD_BLOCK_X": 256, "DIM_THREAD_BLOCK_Y": 1}
# ATAX and MVT launch 32 × 8 threads and ignore threadIdx.y, a race that rules rewrites out.
ALTERED = {
    "ATAX-256x1": ("ATAX", ONE_DIMENSION),
    "MVT-256x1": ("MVT", ONE_DIMENSION),
    "BICG-tall": ("BICG", {"NX": 270_336, "NY": 256}),
}
# One whole block of 256 threads and a part of one.
EMULATED = {SIZES: 288, "TSTEPS|TMAX": 1}
# Rows, columns and points: a few SMs busy, every SM full once, and full four times over.
RELAX_SIZES = ((8_192, 1_024, 8_192), (270_336, 1_024, 67_584), (1_081_344, 256, 270_336))


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    flags: list[str]
    arguments: str
    time_regex: str
    time_unit: str
    options: tuple[str, ...] = ()


def polybench_cases(polybench: Path, work: Path, emulate: bool) -> Iterator[Case]:
    programs = sorted(source.parent.name for source in polybench.glob("CUDA/*/*.cu"))
    if not programs:
        sys.exit(f"{polybench}: has no CUDA/*/*.cu. Give a checkout of PolyBench/GPU.")
    shutil.copytree(polybench / "common", work / "common", dirs_exist_ok=True)
    for name, (program, macros) in ({name: (name, {}) for name in programs} | ALTERED).items():
        folder = work / "CUDA" / name
        shutil.copytree(polybench / "CUDA" / program, folder, dirs_exist_ok=True)
        for path in folder.glob("*.cu*"):
            text = path.read_text("latin-1")
            for macro, value in (macros | (EMULATED if emulate else {})).items():
                text = re.sub(rf"(# *define +(?:{macro}) +)\d+", rf"\g<1>{value}", text)
            path.write_text(text, "latin-1")
        flags = ["-include", str(HERE / "polybench_probe.h")]
        flags += ["-DPROBE_RTCLOCK"] * (program == "DOITGEN")
        regex = r"GPU (?:Time in seconds|Runtime):\s+([\d.]+)"
        yield Case(name, next(folder.glob("*.cu")), flags, "", regex, "s")


def relax_cases(emulate: bool) -> Iterator[Case]:
    for rows, columns, points in [(600, 300, 700)] if emulate else RELAX_SIZES:
        # Only the best rewrite of a kernel is confirmed, so at one size each kind runs alone.
        for kind in ("warps", "blocks", "preload") if rows == RELAX_SIZES[1][0] else ("all",):
            name, arguments = f"relax-{rows}-{kind}", f"3 {rows} {columns} {points}"
            regex, options = r"{kernel}: (\S+) ms", (f"--rewrite={kind}",) * (kind != "all")
            yield Case(name, HERE / "relax.cu", [], arguments, regex, "ms", options)


def optimize_words(case: Case, emulate: bool) -> list[str]:
    compiler = [str(EMULATOR)] if emulate else ["nvcc", "-O3", "-arch=native"]
    words = [str(case.source), *case.options, "--dtype=float32", "--runs=5"]
    words += ["--build", shlex.join([*compiler, *case.flags, "{source}", "-o", "{program}"])]
    words += ["--run", f"{{program}} {{output}} {case.arguments}"]
    words += ["--report-regex", case.time_regex, "--report-unit", case.time_unit]
    if emulate:
        return [*words, "--min-gain=1e6"]
    # Racecheck of thousands of like launches would take hours.
    return [*words, "--sanitizer", "compute-sanitizer --launch-count 12"]


def row(name: str, folder: Path, emulate: bool) -> tuple[str, bool]:
    report = json.loads((folder / "report.json").read_bytes())
    tried = report["candidates"]
    wrong = sum(candidate["status"] in ("rejected", "untimed") for candidate in tried)
    kept = [f"{c['kernel']}: {c['kind']} ({c['setting']})" for c in tried if c["status"] == "kept"]
    gain = f"{report['speedup']:.2f}×" if report["speedup"] else "none"
    cells = [name, len(tried), wrong, "; ".join(kept), "not timed" if emulate else gain]
    return f"| {' | '.join(map(str, cells))} |", not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to optimize.")
    parser.add_argument("--polybench", type=Path, help="its checkout; without it, relax.cu")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run")
    parser.add_argument("--emulate", action="store_true")
    parser.add_argument("--output", type=Path, required=True, help="a folder for every report")
    args, passed_on = parser.parse_known_args()
    cases = relax_cases(args.emulate)
    if args.polybench:
        cases = polybench_cases(args.polybench, args.output / "_sources", args.emulate)
    print("| Program | Candidates | Rejected | Kept | Gain in kernel time |\n|---|---|---|---|---|")
    sound = True
    for case in (case for case in cases if re.match(args.only, case.name)):
        folder, start = args.output / case.name, time.monotonic()
        words = [*optimize_words(case, args.emulate), "--output", str(folder), *passed_on]
        done = subprocess.run(
            [sys.executable, "-m", "phasepoint", "optimize", *words], capture_output=True, text=True
        )
        said = " ".join(done.stderr.rpartition("error: ")[2].split())
        failed = f"| {case.name} | | | {said} | error |", False
        line, passed = failed if done.returncode else row(case.name, folder, args.emulate)
        print(line, flush=True)
        print(f"{case.name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        sound &= passed
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
