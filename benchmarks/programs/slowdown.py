"""The native sampler, our Valgrind tool and exp-bbv beside a bare run, in turn, on short forms."""

import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from catalogue import add_program_arguments, commands
from phasepoint.backends import BACKENDS
from phasepoint.backends.base import Launch

PROFILERS = ("bare", "native", "ptrace", "valgrind", "exp-bbv")
WHOLE_RUN_NS = 15 * 10**9


def seconds(args: argparse.Namespace, command: list[str], profiler: str, traces: Path) -> float:
    """Of one run; not a number if it fails. `ptrace` is native without perf_event_open."""
    # The sampler takes the rate of a whole run, of which this is a short form.
    options = {"interval": "10000000", "cpu_ns": str(WHOLE_RUN_NS)}
    launch = Launch(traces, True, options, os.environ)
    if profiler == "exp-bbv":
        launch.variables["OMP_WAIT_POLICY"] = "passive"
        launch.wrappers += [str(args.valgrind.absolute()), "--tool=exp-bbv", "--fair-sched=yes"]
        launch.wrappers += ["--trace-children=yes", f"--bb-out-file={traces}/%p.bb"]
    elif profiler != "bare":
        name = "native" if profiler == "ptrace" else profiler
        BACKENDS[name](args.native.absolute() / name).wrap(launch)
    if profiler == "ptrace":
        launch.wrappers.insert(-1, "--sample=ptrace")
    started = time.monotonic()
    done = subprocess.run(
        [*launch.wrappers, *command],
        cwd=args.folder,
        env=os.environ | launch.variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    return float("nan") if done.returncode else time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser, scale=0.1)
    parser.add_argument("--valgrind", type=Path, required=True, help="one that has exp-bbv")
    parser.add_argument("--native", type=Path, default=Path(".phasepoint/native"))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"{'':<10}{'bare s':>10}", *(f"{profiler:>9}" for profiler in PROFILERS[1:]))
    for name, command in commands(args).items():
        times: dict[str, list[float]] = {profiler: [] for profiler in PROFILERS}
        for profiler in PROFILERS * args.rounds:
            with TemporaryDirectory() as traces:
                times[profiler].append(seconds(args, command, profiler, Path(traces)))
        bare, *others = map(statistics.median, times.values())
        print(f"{name:<10}{bare:>10.2f}", *(f"{t / bare:>8.2f}×" for t in others), flush=True)


if __name__ == "__main__":
    main()
