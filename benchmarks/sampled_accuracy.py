"""Selection from a native profile beside selection from Valgrind's, scored on the same runs.

    python benchmarks/sampled_accuracy.py results/NATIVE results/EXACT [...]

The first of each pair is a report made with --cpu-profiler native --pilots 3, so that each side has
two pilots. The second is the same workload with --cpu-profiler valgrind --target vectors.npz.
`block_error` is the error on a made-up cost for each basic block, by Valgrind's counts.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from phasepoint.formats.markers import read_markers
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.window import read_window
from phasepoint.select.profile import within
from selection_accuracy import Trial, read_program, summary

SHOWN = ["regions", "error", "transfer_error", "block_error", "speedup", "covered"]


def trials(sampled: Path, exact: Path) -> tuple[Trial, Trial]:
    if read_markers(sampled / "markers.txt") != read_markers(exact / "markers.txt"):
        raise SystemExit(f"{sampled} and {exact} were cut at different markers.")
    program, window = read_program(sampled, "wall_ns"), read_window(sampled / "window.json")
    counts = [within(stream, window) for stream in read_streams(exact / "vectors.npz")]
    # The first pilot is the native profile's own run, which an exact profile does without.
    ours, theirs = (
        Trial(replace(program, streams=streams, runs=np.delete(program.runs, unused, 0), pilots=2))
        for streams, unused in ((program.streams, 2), (counts, 0))
    )
    ours.unlike = theirs.unlike
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--settings", nargs="+", default=["pilot-50", "vectors-50"])
    args = parser.parse_args()
    pairs = {
        sampled.name: trials(sampled, exact)
        for sampled, exact in zip(args.folders[::2], args.folders[1::2], strict=True)
    }
    for setting in args.settings:
        for side, profiler in enumerate(("native", "Valgrind")):
            table = summary({n: p[side] for n, p in pairs.items()}, setting, range(args.seeds))
            print(f"\n{setting}, {profiler}, {args.seeds} seeds")
            print(table[SHOWN].round(2).to_string(), flush=True)


if __name__ == "__main__":
    main()
