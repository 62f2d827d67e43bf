"""Our Valgrind tool beside Valgrind's exp-bbv and `none`, on one workload, in turn.

Build the workload's profile first, so that its input and the back ends exist.
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.formats.workload import read_private_workload
from phasepoint.host.toolchain import run_tool
from phasepoint.record.recorder import Recorder, add_recording_arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("valgrind", type=Path, help="a Valgrind that has exp-bbv")
    parser.add_argument("--results", type=Path, default=Path("results/gromacs-short"))
    parser.add_argument("--native", type=Path, default=Path(".phasepoint/native"))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    workload = read_private_workload(args.results / "workload.json")
    recording = argparse.ArgumentParser()
    add_recording_arguments(recording)

    def run_ours(scratch: Path) -> None:
        backends = [str(args.native / name) for name in ("markers", "openmp", "valgrind")]
        flags = [f"--workload={args.results}/workload.json", f"--program-log={scratch}/output"]
        recorder = Recorder(recording.parse_args([*flags, "--backends", *backends]), "profiling")
        recorder.record(scratch, profiling=True)

    def run_peer(tool: str, scratch: Path) -> None:
        words = [str(args.valgrind.absolute()), f"--tool={tool}", "--fair-sched=yes"]
        variables = {**workload.environment, "OMP_WAIT_POLICY": "passive"}
        run_tool([*words, *workload.command], scratch, variables)

    seconds: dict[str, list[float]] = {"phasepoint": [], "exp-bbv": [], "none": []}
    for _ in range(args.rounds):
        for tool, times in seconds.items():
            with TemporaryDirectory() as scratch:
                started = time.monotonic()
                run_ours(Path(scratch)) if tool == "phasepoint" else run_peer(tool, Path(scratch))
                times.append(time.monotonic() - started)
    ours = statistics.median(seconds["phasepoint"])
    for tool, times in seconds.items():
        median = statistics.median(times)
        print(f"{tool:>10}: {median:6.1f} s, {median / ours:.2f}× ours")


if __name__ == "__main__":
    main()
