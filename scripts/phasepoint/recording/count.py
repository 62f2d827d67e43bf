"""`phasepoint count`: Nsight Compute's counters for the regions' launches, in one run."""

import argparse
from pathlib import Path

from phasepoint.core.errors import InputError
from phasepoint.core.files import atomic_directory, write_text
from phasepoint.core.markers import call_counts, is_launch, read_markers
from phasepoint.core.measurements import read_measurements
from phasepoint.core.regions import read_regions
from phasepoint.core.runs import write_run
from phasepoint.recording.backends.ncu import COUNTERS, PASSED, WANTED
from phasepoint.recording.recorder import Recorder, add_recording_arguments

CACHE_CONTROL = {"cold": "all", "warm": "none"}


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument("--markers", type=Path, required=True, metavar="markers.txt")
    parser.add_argument("--metrics", nargs="+", required=True, help="Nsight Compute's names")
    parser.add_argument(
        "--caches", choices=CACHE_CONTROL, default="cold", help="cold: flush before each launch"
    )
    parser.add_argument(
        "--output", type=Path, required=True, help="a folder; gets counters.csv, a row a slice"
    )


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers)
    calls = call_counts(markers)
    slices = [s for r in read_regions(args.regions) for s in range(r.first_slice, r.last_slice + 1)]
    if max(slices) >= len(markers):
        raise InputError(f"{args.regions}: has slices past the end of {args.markers}.")
    if graphs := [number for number in slices if markers[number].startswith("graph:")]:
        raise InputError(
            f"{args.regions}: slice {graphs[0]} launches a CUDA graph, which `count` cannot single "
            "out. Run the program without graphs for this measurement."
        )
    launches = [number for number in slices if is_launch(markers[number])]

    recorder = Recorder(args, "counting with Nsight Compute")
    recorder.options |= {
        "metrics": ",".join(args.metrics),
        "cache_control": CACHE_CONTROL[args.caches],
    }
    with atomic_directory(args.output, "run.json") as folder:
        write_text(folder / WANTED, "".join(f"{s} {calls[s]} {markers[s]}\n" for s in launches))
        write_text(folder / PASSED, "")
        write_run(folder, recorder.describe(recorder.record(folder, profiling=True)))
        passed = [int(word) for word in (folder / PASSED).read_text().split()]
        if missed := sorted(set(launches) - set(passed)):
            raise InputError(
                f"Nsight Compute's run never reached slice {missed[0]} (call {calls[missed[0]]} of "
                f"{markers[missed[0]]}). Every run must launch the same kernels equally often. A "
                "library opened with RTLD_DEEPBIND hides its launches, unless it is in LD_PRELOAD."
            )
        table = read_measurements(folder / COUNTERS, args.metrics)
        if not len(table) == len(passed) == len(launches):
            raise InputError(
                f"Nsight Compute reported {len(table)} launches for {len(launches)} selected. "
                "A program with several GPU processes, or that calls cudaProfilerStart itself, "
                "cannot be counted this way."
            )
        table = table.set_axis(passed).reindex(sorted(slices), fill_value=0)
        write_text(folder / "counters.csv", table.to_csv(index_label="slice"))
