"""Run `phasepoint optimize` on PolyBench/GPU, or on relax.cu with each rewrite; print a table.

PolyBench/GPU (github.com/sgrauerg/polybenchGpu) is copied, never changed. With --emulate, no GPU is
needed: every candidate runs at a small size on the tests' CPU emulator, which checks its output
but says nothing of its speed.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from phasepoint.companions.checks.benchmarking import ReportedTime
from phasepoint.companions.checks.execution import Invocation
from phasepoint.companions.checks.status import CheckError

HERE = Path(__file__).resolve().parent
EMULATOR = HERE.parent.parent / "tests/companions/optimize/emulator/bin/nvcc"
ONE_DIMENSION = {"DIM_THREAD_BLOCK_X": 256, "DIM_THREAD_BLOCK_Y": 1}
Variant = tuple[str, dict[str, int], tuple[str, ...]]
"""A program, the macros to change in it, and more options."""
ALTERED: dict[str, Variant] = {
    # These launch 32 × 8 threads and ignore threadIdx.y, a race that rules rewrites out.
    "ATAX-256x1": ("ATAX", ONE_DIMENSION, ()),
    "MVT-256x1": ("MVT", ONE_DIMENSION, ()),
    # These fit in L1. Claiming a smaller one throttles them anyway, which tests that verdict.
    "GEMM-csize8": ("GEMM", {}, ("--csize=8",)),
    "SYRK-csize32": ("SYRK", {}, ("--csize=32",)),
    "SYR2K-csize32": ("SYR2K", {}, ("--csize=32",)),
}
# GRAMSCHM's own matrix starts with a column of zeros, which fills its result with NaN.
PROBE_FLAGS = {
    "LU": ["-DPROBE_EMPTY_LAUNCH"],
    "DOITGEN": ["-DPROBE_RTCLOCK"],
    "GRAMSCHM": ["-DPROBE_RANDOM_INPUT"],
}
# One whole block of 256 threads and a part of one.
EMULATED = {"N|M|N[A-Z]": 288, "TSTEPS|TMAX": 1}
RELAX, SMALL_RELAX = "3 270336 1000 67584", "1 600 300 700"


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    flags: list[str]
    arguments: str
    clock: ReportedTime
    options: tuple[str, ...] = ()
    sanitizer_arguments: str = ""

    def build(self, emulate: bool) -> list[str]:
        compiler = [str(EMULATOR)] if emulate else ["nvcc", "-O3", "-arch=native"]
        return [*compiler, *self.flags, "{source}", "-o", "{program}"]


def polybench_cases(polybench: Path, work: Path, emulate: bool) -> Iterator[Case]:
    programs = sorted(source.parent.name for source in polybench.glob("CUDA/*/*.cu"))
    if not programs:
        sys.exit(f"{polybench}: has no CUDA/*/*.cu. Give a checkout of PolyBench/GPU.")
    shutil.copytree(polybench / "common", work / "common", dirs_exist_ok=True)
    clock = ReportedTime(r"GPU (?:Time in seconds|Runtime):\s+([\d.]+)", "s")
    unaltered: dict[str, Variant] = {name: (name, {}, ()) for name in programs}
    for name, (program, macros, options) in (unaltered | ALTERED).items():
        folder = work / "CUDA" / name
        shutil.copytree(polybench / "CUDA" / program, folder, dirs_exist_ok=True)
        for path in folder.glob("*.cu*"):
            text = path.read_text("latin-1")
            for macro, value in (macros | (EMULATED if emulate else {})).items():
                text = re.sub(rf"(# *define +(?:{macro}) +)\d+", rf"\g<1>{value}", text)
            path.write_text(text, "latin-1")
        flags = ["-include", str(HERE / "polybench_probe.h"), *PROBE_FLAGS.get(program, [])]
        yield Case(name, next(folder.glob("*.cu")), flags, "", clock, options)


def relax_cases(emulate: bool) -> Iterator[Case]:
    """Only the best rewrite of a kernel is confirmed and sanitized, so each kind runs alone."""
    arguments, clock = SMALL_RELAX if emulate else RELAX, ReportedTime(r"{kernel}: (\S+) ms")
    for kind in ("warps", "blocks", "preload"):
        options = (f"--rewrite={kind}",)
        yield Case(f"relax-{kind}", HERE / "relax.cu", [], arguments, clock, options, SMALL_RELAX)


def optimize_words(case: Case, emulate: bool) -> list[str]:
    words = [str(case.source), *case.options, "--dtype=float32", "--runs=5"]
    words += ["--build", shlex.join(case.build(emulate))]
    words += ["--run", f"{{program}} {{output}} {case.arguments}"]
    words += ["--report-regex", case.clock.pattern, "--report-unit", case.clock.unit]
    if emulate:
        return [*words, "--min-gain=1e6"]
    words += ["--sanitizer-run", f"{{program}} {{output}} {case.sanitizer_arguments}"]
    # Racecheck of thousands of like launches would take hours.
    return [*words, "--sanitizer", "compute-sanitizer --launch-count 12"]


def time_alone(case: Case, folder: Path, emulate: bool) -> float:
    """`optimize` runs nothing where it has no candidate."""
    program = (folder / "program").absolute()
    Invocation(case.build(emulate)).fill(source=case.source, program=program).run()
    finished = Invocation([str(program), os.devnull]).run()
    program.unlink()
    return case.clock.read_ms(finished)


def measure(case: Case, folder: Path, emulate: bool, options: Sequence[str]) -> tuple[str, bool]:
    """The case's row, and whether nothing went wrong."""
    start = time.monotonic()
    words = [*options, *optimize_words(case, emulate), "--output", str(folder)]
    done = subprocess.run(
        [sys.executable, "-m", "phasepoint", "optimize", *words], capture_output=True, text=True
    )
    if done.returncode:
        said = " ".join(done.stderr.rpartition("error: ")[2].split())
        return f"| {case.name} | | | | {said} | error |", False
    report = json.loads((folder / "report.json").read_bytes())
    tried = report["candidates"]
    before_ms: list[float] = next((c["before_ms"] for c in tried if c["before_ms"]), [])
    try:
        original_ms = statistics.median(before_ms or [time_alone(case, folder, emulate)])
    except CheckError as problem:
        return f"| {case.name} | | | | {' '.join(str(problem).split())} | error |", False
    wrong = sum(candidate["status"] in ("rejected", "untimed") for candidate in tried)
    kept = [f"{c['kernel']}: {c['kind']} ({c['setting']})" for c in tried if c["status"] == "kept"]
    gain = f"{report['speedup']:.2f}×" if report["speedup"] else "none"
    cells = [case.name, f"{original_ms:.3g}", len(tried), wrong, "; ".join(kept)]
    cells.append("not timed" if emulate else gain)
    took = f"{case.name} took {time.monotonic() - start:.0f} s."
    print(took, *report["limitations"], file=sys.stderr)
    return f"| {' | '.join(map(str, cells))} |", not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to optimize.")
    add = parser.add_argument
    add("--polybench", type=Path, help="its checkout; without it, relax.cu")
    add("--only", default="", metavar="REGEX", help="the cases to run")
    add("--at-once", type=int, default=1, help="PolyBench programs; they take turns on the GPU")
    add("--emulate", action="store_true")
    add("--output", type=Path, required=True, help="a folder for every report")
    args, passed_on = parser.parse_known_args()
    # These programs use one stream, and start sooner with one queue.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    cases = relax_cases(args.emulate)
    if args.polybench:
        cases = polybench_cases(args.polybench, args.output / "_sources", args.emulate)
        os.environ.setdefault("PROBE_LOCK", str(args.output.absolute() / "_sources/gpu.lock"))
    print("| Program | Original, ms | Candidates | Rejected | Kept | Gain |\n" + "|---" * 6 + "|")
    sound = True
    with ThreadPoolExecutor(args.at_once if args.polybench else 1) as pool:
        for job in as_completed(
            pool.submit(measure, case, args.output / case.name, args.emulate, passed_on)
            for case in cases
            if re.match(args.only, case.name)
        ):
            line, passed = job.result()
            print(line, flush=True)
            sound &= passed
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
