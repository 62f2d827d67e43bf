"""`phasepoint match`: a timing run's stamps in; a time for each slice of the profile out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.aggregate.same_code import require_profiled_code
from phasepoint.aggregate.timeline import Timeline, build_timeline
from phasepoint.formats.markers import call_counts, read_markers
from phasepoint.formats.origin import origin_file
from phasepoint.formats.runs import read_run
from phasepoint.formats.stamps import LAUNCH_SOURCES, read_processes
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path

_ADVICE = (
    "Every run must pass the same markers equally often: fix seeds and iteration counts, turn off "
    "auto-tuning and load balancing, and check that the program runs the same code when profiled."
)


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timing", type=Path, required=True, help="from `phasepoint time`")
    parser.add_argument("--markers", type=Path, required=True, help="the profile's markers.txt")
    parser.add_argument("--profile", type=Path, help="its traces, to check that the same code ran")
    parser.add_argument("--output", type=Path, required=True, metavar="RUN.csv")


def partners(profiled: Sequence[str], timed: Sequence[str], whole: bool) -> NDArray[np.int64]:
    """For each timed slice, the profile's slice with the same marker and call count."""
    sides = {
        side: {key: n for n, key in enumerate(zip(markers, call_counts(markers), strict=True))}
        for side, markers in (("the profile", profiled), ("this run", timed))
    }
    lonely = [
        (number, side, other, key)
        for side, other in (("the profile", "this run"), ("this run", "the profile"))
        if whole or side == "this run"
        for key, number in sides[side].items()
        if key not in sides[other]
    ]
    if lonely:
        number, side, other, (marker, count) = min(lonely)
        raise InputError(
            f"slice {number} of {side} (call {count} of {marker}) has no partner in {other}. "
            f"The profile has {len(profiled):,} slices, this run {len(timed):,}. {_ADVICE}"
        )
    return np.array([sides["the profile"][key] for key in sides["this run"]])


def kernel_times(timeline: Timeline) -> NDArray[np.int64]:
    times = np.zeros(len(timeline.markers), np.int64)
    for process in timeline.leaders:
        launches = np.flatnonzero(np.isin(process.sources, LAUNCH_SOURCES))
        ids, which = np.unique(
            np.concatenate([process.stamps["launch"][launches], process.kernel_times["launch"]]),
            return_inverse=True,
        )
        totals = np.bincount(which[len(launches) :], process.kernel_times["gpu_ns"], len(ids))
        slices = timeline.slices_of[process.token][launches]
        times[slices] = totals[which[: len(launches)]]
        if len(untimed := slices[times[slices] <= 0]):
            raise InputError(
                f"slice {untimed[0]} launches {timeline.markers[untimed[0]]}, but the device gave "
                "no time for it. Time the run again, with no other profiler attached."
            )
    return times


def slice_times(timing: Path, markers: Sequence[str]) -> dict[str, NDArray[np.int64]]:
    last_slice = read_run(timing).last_slice
    timeline = build_timeline(read_processes(timing), "the timing run")
    whole = last_slice is None or last_slice >= len(timeline.markers) - 1
    # A run that was stopped early has no true last slice.
    kept = slice(None if whole else -1)
    columns = {"slice": partners(markers, timeline.markers[kept], whole)}
    gpu_ns = kernel_times(timeline)
    for clock in ("wall_ns", "tsc_ticks"):
        # Two processes can pass markers within one tick of the clock.
        columns[clock] = np.maximum(np.diff(timeline.stamps[clock])[kept], 1)
    if gpu_ns.any():
        columns["gpu_ns"] = gpu_ns[kept]
    if len(timeline.leaders) == 1 and timeline.stamps["cycles"][1:].all():
        columns["cycles"] = np.diff(timeline.stamps["cycles"])[kept]
    return columns


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers)
    try:
        if args.profile:
            require_profiled_code(args.timing, args.profile)
        columns = slice_times(args.timing, markers)
    except InputError as error:
        # With no origin it counts as stale, so the same command times it again.
        origin_file(args.timing).unlink(missing_ok=True)
        raise InputError(f"{args.timing}: {error}") from None
    table = np.column_stack(list(columns.values()))[np.argsort(columns["slice"])]
    with atomic_path(args.output) as scratch:
        np.savetxt(scratch, table, "%d", ",", header=",".join(columns), comments="")
