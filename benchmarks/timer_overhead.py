"""What the timer adds to GROMACS's main loop: timed and bare runs in turn, by mdrun's own clock.

Build a timing run of the workload first, so that its input and the back ends exist.
"""

import argparse
import statistics
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.record.recorder import Recorder, add_recording_arguments

# Kernels load in the first steps, which belong to start-up.
WARM_UP_STEPS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=Path("results/gromacs-e"))
    parser.add_argument("--native", type=Path, default=Path(".phasepoint/native"))
    parser.add_argument("--markers-from", default="cupti", help="the back end with the markers")
    parser.add_argument("--pairs", type=int, default=8)
    parser.add_argument("--steps", type=int, default=2000)
    args = parser.parse_args()

    recording = argparse.ArgumentParser()
    add_recording_arguments(recording)
    with TemporaryDirectory() as scratch:
        flags = [
            *("--workload", str(args.results / "workload.json")),
            *("--backends", str(args.native / "markers"), str(args.native / args.markers_from)),
            *("--reported-time", r"Time: +\S+ +(\S+)", "--program-log", f"{scratch}/output"),
        ]
        recorder = Recorder(recording.parse_args(flags), "timing")
        command = [*recorder.workload.command, "-resetstep", str(WARM_UP_STEPS)]
        command[command.index("-nsteps") + 1] = str(WARM_UP_STEPS + args.steps)
        recorder.workload = replace(recorder.workload, command=command)
        runs = {
            "timed": lambda: recorder.record(Path(scratch), profiling=False),
            "bare": lambda: recorder.run_bare(0, None),
        }
        ratios = []
        for pair in range(args.pairs):
            order = sorted(runs, reverse=pair % 2 == 1)
            seconds = {kind: runs[kind]().reported or 0.0 for kind in order}
            ratios.append(seconds["timed"] / seconds["bare"])
            print(f"bare {seconds['bare']:.3f} s, timed {seconds['timed']:.3f} s", flush=True)
    low, middle, high = (100 * (f(ratios) - 1) for f in (min, statistics.median, max))
    print(f"overhead: median {middle:+.1f}%, from {low:+.1f}% to {high:+.1f}%")


if __name__ == "__main__":
    main()
