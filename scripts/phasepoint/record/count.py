"""`phasepoint count`: Nsight Compute's counters for the regions' launches, in one run."""

import argparse
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from phasepoint.backends.ncu import COLD_STARTS, COUNTERS, PASSED, WANTED
from phasepoint.backends.ncu.reader import kernel_names
from phasepoint.backends.ncu.units import with_divisors
from phasepoint.formats.markers import is_graph, read_markers
from phasepoint.formats.regions import Region, read_regions
from phasepoint.formats.runs import write_run
from phasepoint.record.gate import Gate
from phasepoint.record.recorder import Recorder, add_recording_arguments
from phasepoint.simulators.measurements import read_measurements
from phasepoint.simulators.warmup import with_warmup
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory, write_text

CACHE_CONTROL = {"cold": "all", "warm": "none"}


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument("--markers", type=Path, required=True, metavar="markers.txt")
    parser.add_argument("--metrics", nargs="+", required=True, help="Nsight Compute's names")
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--caches", choices=CACHE_CONTROL, default="cold", help="cold: flush before each launch"
    )
    start.add_argument(
        "--warmup",
        type=count,
        metavar="LAUNCHES",
        help="empty the L2 cache this long before each region, as a simulator's warm-up starts",
    )
    parser.add_argument(
        "--output", type=Path, required=True, help="a folder; gets counters.csv, a row a slice"
    )


def _cold_starts(regions: Sequence[Region], launches: Sequence[int], warmup: int) -> list[int]:
    """The slices at which a simulator would start. `launches` are the slices that have one."""
    spans = [
        range(bisect_left(launches, r.first_slice), bisect_left(launches, r.last_slice + 1))
        for r in regions
    ]
    return [launches[span.start] for span in with_warmup(spans, warmup)]


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers)
    regions = read_regions(args.regions)
    if max(region.last_slice for region in regions) >= len(markers):
        raise InputError(f"{args.regions}: has slices past the end of {args.markers}.")
    gate = Gate(args.markers, markers, args.regions)
    slices = {s for r in regions for s in range(r.first_slice, r.last_slice + 1)}
    launches = [number for number in gate.launches if number in slices]
    cold_starts = [] if args.warmup is None else _cold_starts(regions, gate.launches, args.warmup)

    metrics = with_divisors(args.metrics)
    recorder = Recorder(args, "counting with Nsight Compute")
    recorder.options |= {
        "metrics": ",".join(metrics),
        "cache_control": CACHE_CONTROL[args.caches if args.warmup is None else "warm"],
    }
    if any(is_graph(markers[number]) for number in launches):
        recorder.options["graphs"] = "whole"
    with atomic_directory(args.output, "run.json") as folder:
        for name, listed in ((WANTED, launches), (COLD_STARTS, cold_starts)):
            write_text(folder / name, gate.listing(listed))
        write_text(folder / PASSED, "")
        write_run(folder, recorder.describe(recorder.record(folder, profiling=True)))
        passed = gate.slices_passed((folder / PASSED).read_text(), launches)
        table = read_measurements(folder / COUNTERS, metrics)
        if len(table) != len(passed):
            raise InputError(
                f"Nsight Compute reported {len(table)} launches for {len(passed)} selected. "
                "A program with several GPU processes, or that calls cudaProfilerStart itself, "
                "cannot be counted this way."
            )
        passed = gate.in_reported_order(passed, kernel_names(folder / COUNTERS))
        table = table.set_axis(passed).reindex(sorted(slices), fill_value=0)
        write_text(folder / "counters.csv", table.to_csv(index_label="slice"))
