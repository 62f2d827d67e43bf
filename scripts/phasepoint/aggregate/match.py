"""`phasepoint match`: a timing run's stamps in; a time for each slice of the profile out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.aggregate.align import Aligner
from phasepoint.aggregate.graphs import with_open_graphs
from phasepoint.aggregate.same_code import require_profiled_code
from phasepoint.aggregate.timeline import Timeline, build_timeline
from phasepoint.formats.differences import ADVICE, AGREEMENT, START_UP, SURPLUS
from phasepoint.formats.long_tables import Columns, write_long_table
from phasepoint.formats.markers import is_graph, read_markers
from phasepoint.formats.origin import origin_file
from phasepoint.formats.runs import read_run
from phasepoint.formats.stamps import Process, read_processes
from phasepoint.support.errors import InputError


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timing", type=Path, required=True, help="from `phasepoint time`")
    parser.add_argument("--markers", type=Path, required=True, help="the profile's markers.txt")
    parser.add_argument("--profile", type=Path, help="its traces, to check that the same code ran")
    parser.add_argument(
        "--output",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="RUN.csv",
        help="a table, in Parquet if it ends in .parquet",
    )


def kernel_times(timeline: Timeline) -> NDArray[np.int64]:
    times = np.zeros(len(timeline.markers), np.int64)
    for process in timeline.leaders:
        launches = process.launches
        which = np.concatenate([process.stamps["launch"][launches], process.kernel_times["launch"]])
        if which.max(initial=0) > 2 * len(which):
            which = np.unique(which, return_inverse=True)[1]
        ids = int(which.max(initial=0)) + 1
        totals = np.bincount(which[len(launches) :], process.kernel_times["gpu_ns"], ids)
        slices = timeline.slices_of[process.token][launches]
        times[slices] = totals[which[: len(launches)]]
        if len(untimed := slices[times[slices] <= 0]):
            raise InputError(
                f"slice {untimed[0]} launches {timeline.markers[untimed[0]]}, but the device gave "
                "no time for it. Time the run again, with no other profiler attached."
            )
    return times


def _timeline(processes: Sequence[Process], place: str, open_graphs: bool) -> Timeline:
    opened = [with_open_graphs(process, place) if open_graphs else process for process in processes]
    return build_timeline(opened, place)


def _own_times(
    timing: Path, open_graphs: bool
) -> tuple[list[str], dict[str, NDArray[np.int64]], bool]:
    """The run's markers, its times by its own slices, and whether it ran to its end."""
    last_slice = read_run(timing).last_slice
    timeline = _timeline(read_processes(timing), "the timing run", open_graphs)
    passed = sum(len((process.unopened or process).stamps) for process in timeline.leaders)
    whole = last_slice is None or last_slice >= passed
    # A run that was stopped early has no true last slice.
    kept = slice(None if whole else -1)
    columns = {clock: _lengths(timeline, clock)[kept] for clock in ("wall_ns", "tsc_ticks")}
    if (gpu_ns := kernel_times(timeline)).any():
        columns["gpu_ns"] = gpu_ns[kept]
    if len(timeline.leaders) == 1 and timeline.stamps["cycles"][1:].all():
        columns["cycles"] = np.diff(timeline.stamps["cycles"])[kept]
    return timeline.markers[kept], columns, whole


def _lengths(timeline: Timeline, clock: str) -> NDArray[np.int64]:
    # Two processes can pass markers within one tick of the clock.
    return np.asarray(np.maximum(np.diff(timeline.stamps[clock]), 1))


def _profiled_ns(profile: Path | None, slices: int, open_graphs: bool) -> NDArray[np.int64] | None:
    processes = read_processes(profile) if profile else []
    if not any(len(process.stamps) for process in processes):
        return None
    lengths = _lengths(_timeline(processes, str(profile), open_graphs), "wall_ns")
    return lengths if len(lengths) == slices else None


def slice_times(timing: Path, markers: Sequence[str], profile: Path | None) -> Columns:
    """A row for each of the profile's slices, or of those that a run stopped early has reached."""
    open_graphs = not any(map(is_graph, set(markers)))
    timed, times, whole = _own_times(timing, open_graphs)
    aligner = Aligner(markers, timed)
    if (partners := aligner.exact(whole)) is not None:
        order = np.argsort(partners, kind="stable")
        return {"slice": partners[order]} | {name: own[order] for name, own in times.items()}
    if not whole:
        raise InputError(
            "this run passed markers that the profile lacks, and a run that is stopped early "
            f"cannot be aligned with it. Time whole runs instead. {ADVICE}"
        )
    alignment = aligner.align(_profiled_ns(profile, len(markers), open_graphs), times["wall_ns"])
    slices = np.arange(len(markers))
    shared = {name: alignment.share_out(own, aligner.profiled) for name, own in times.items()}
    return {
        "slice": slices,
        **{name: values for name, (values, _) in shared.items()},
        AGREEMENT: alignment.agreement.astype(np.int32),
        START_UP: (slices < alignment.settled).astype(np.int32),
        **{SURPLUS + name: surplus for name, (_, surplus) in shared.items()},
    }


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers)
    try:
        if args.profile:
            require_profiled_code(args.timing, args.profile)
        columns = slice_times(args.timing, markers, args.profile)
    except InputError as error:
        # With no origin it counts as stale, so the same command times it again.
        origin_file(args.timing).unlink(missing_ok=True)
        raise InputError(f"{args.timing}: {error}") from None
    for path in args.output:
        write_long_table(path, columns)
