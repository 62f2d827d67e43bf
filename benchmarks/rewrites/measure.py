"""Run `phasepoint optimize` on each program of a suite, and print a table.

When all are timed, each diff is applied with `patch` and checked again: its output against the
original's, memcheck and synccheck at the same size, and racecheck at a small one. With --emulate,
no GPU is needed: every candidate runs at the small size on the tests' CPU emulator, which checks
its output but says nothing of its speed.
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
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from suites import HERE, SUITES, Case, set_macros

EMULATOR = HERE.parent.parent / "tests/companions/optimize/emulator/bin/nvcc"
NVCC = ["nvcc", "-O3", "-arch=native"]


def optimize_words(case: Case, args: argparse.Namespace) -> list[str]:
    if not case.run:
        return ["--", *case.flags]
    build = [
        *([str(EMULATOR)] if args.emulate else NVCC),
        *case.flags,
        "{source}",
        "-o",
        "{program}",
    ]
    words = [*case.options, "--runs=5", "--build", shlex.join(build), "--run", case.run]
    if args.predict:
        words += ["--profile", "results/whole", "--whole-run", case.whole_run or case.run]
    if case.clock and not args.predict:
        words += ["--report-regex", case.clock.pattern, "--report-unit", case.clock.unit]
    elif args.timer:
        words += ["--timer", str(args.timer.absolute())]
    return [*words, *["--min-gain=1e6"] * args.emulate]


def profile(case: Case, config: Path) -> None:
    """Take the original's whole run through the pipeline, to results/whole."""
    call = partial(subprocess.run, cwd=case.source.parent, check=True, stdout=sys.stderr)
    call([*NVCC, *case.flags, case.source.name, "-o", "original"])
    run = (case.whole_run or case.run).format(program="./original", output=os.devnull)
    words = ["--configfile", str(config.absolute()), "--markers=cuda", "--gpu-only"]
    words += ["--pilots=1", "--runs=2", "--", *shlex.split(run)]
    call([sys.executable, "-m", "phasepoint", "run", "whole", *words])


def measure(args: argparse.Namespace, options: Sequence[str], case: Case) -> str:
    folder = args.output / case.name
    if args.emulate:
        set_macros(case.source.parent, case.small)
        case = replace(case, run=case.small_run or case.run)
    if args.predict:
        profile(case, args.predict)
    words = [case.source.name, "--output", str(folder), *options, *optimize_words(case, args)]
    done = subprocess.run(
        [sys.executable, "-m", "phasepoint", "optimize", *words],
        cwd=case.source.parent,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        said = " ".join(done.stderr.split("error: ", 1)[-1].split())[:300]
        return f"| {case.name} | | | | {said} | error |"
    report = json.loads((folder / "report.json").read_bytes())
    if args.predict:
        print(
            case.name, (folder / "report.txt").read_text().partition("Gain in")[2], file=sys.stderr
        )
    tried = report["candidates"]
    before_ms = next((c["before_ms"] for c in tried if c["before_ms"] and case.clock), None)
    kept = [f"{c['kernel']}: {c['kind']}" for c in tried if c["status"] == "kept"]
    gain = f"{report['speedup']:.2f}×" if report["speedup"] else "none"
    cells = [
        case.name,
        f"{statistics.median(before_ms):.3g}" if before_ms else "",
        len(tried),
        sum(candidate["status"] == "rejected" for candidate in tried),
        "; ".join(kept),
        "not timed" if tried and (args.emulate or not case.run) else gain,
    ]
    return f"| {' | '.join(map(str, cells))} |"


def check(args: argparse.Namespace, case: Case) -> str:
    """Apply the case's diff as a user would, in a copy of its folder."""
    folder = case.source.parent.with_name(f"{case.source.parent.name}-patched")
    shutil.copytree(case.source.parent, folder, dirs_exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "PROBE_LOCK"}
    call = partial(subprocess.run, cwd=folder, env=environment, capture_output=True)

    def build() -> None:
        call([*NVCC, *case.flags, case.source.name, "-o", "program"], check=True)

    def status(run: str, *before: str) -> int:
        program = shlex.join([*before, "./program"])
        return call(shlex.split(run.format(program=program, output="output"))).returncode

    def output(run: str) -> bytes | None:
        return None if status(run) else (folder / "output").read_bytes()

    def sanitize(tool: str, run: str) -> str:
        # Thousands of like launches would take hours.
        flags = [f"--tool={tool}", "--error-exitcode=9", "--launch-count=12", "--log-file", tool]
        code = status(run, "timeout", str(args.sanitizer_timeout), "compute-sanitizer", *flags)
        return {0: "passes", 124: "unfinished"}.get(code, "FAILS")

    build()
    original = output(case.run)
    call(["patch", "--binary", "-p0", "-i", args.output / case.name / "rewrite.diff"], check=True)
    build()
    cells = [case.name, "the same" if original and output(case.run) == original else "differ"]
    cells += [sanitize(tool, case.run) for tool in ("memcheck", "synccheck")]
    if case.small:
        set_macros(folder, case.small)
        build()
    return f"| {' | '.join([*cells, sanitize('racecheck', case.small_run or case.run)])} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to optimize.")
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--checkout", type=Path, default=HERE, help="of PolyBench/GPU, Rodinia or kNN-CUDA")
    add("--timer", type=Path, help="libphasepoint_cupti_timer.so, for Rodinia and kNN-CUDA")
    add(
        "--predict", type=Path, metavar="CONFIG", help="profile first, with these tools and --timer"
    )
    add("--only", default="", metavar="REGEX", help="the cases to run")
    add(
        "--at-once", type=int, default=1, help="programs with the probe; they take turns on the GPU"
    )
    add("--sanitizer-timeout", type=int, default=600, metavar="SECONDS")
    add("--emulate", action="store_true")
    add("--output", type=Path, required=True, help="a folder for every report")
    args, passed_on = parser.parse_known_args()
    args.output = args.output.absolute()
    # These programs use one stream, and start sooner with one queue.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    os.environ.setdefault("PROBE_LOCK", str(args.output / "_sources/gpu.lock"))
    suite = SUITES[args.suite](args.checkout, args.output / "_sources")
    cases = [case for case in suite if re.match(args.only, case.name)]
    rows = []
    print("| Program | Original, ms | Candidates | Rejected | Kept | Gain |\n" + "|---" * 6 + "|")
    with ThreadPoolExecutor(args.at_once) as pool:
        for row in pool.map(partial(measure, args, passed_on), cases):
            print(row, flush=True)
            rows.append(row)
    print("\n| Program | Bytes | memcheck | synccheck | racecheck |\n" + "|---" * 5 + "|")
    changed = [case for case, row in zip(cases, rows, strict=True) if row.endswith("× |")]
    changed *= not args.predict
    with ThreadPoolExecutor() as pool:
        for row in pool.map(partial(check, args), changed):
            print(row, flush=True)
            rows.append(row)
    return int(any("FAILS" in row or row.endswith("error |") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
