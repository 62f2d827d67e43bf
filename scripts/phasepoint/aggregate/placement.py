"""Decide which traces make up the profile, and in which of the run's slices theirs belong."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.aggregate.counts import Counts
from phasepoint.aggregate.timeline import Timeline
from phasepoint.formats.stamps import Process
from phasepoint.support.errors import InputError, warn

SHELLS = {"ash", "bash", "busybox", "csh", "dash", "ksh", "sh", "tcsh", "zsh"}
NOTABLE_SHARE = 0.05
# A thread that only starts and waits stays below both.
WORKING_SHARE, WORKING_BLOCKS = 0.01, 1_000_000


@dataclass(frozen=True)
class Placed:
    counts: Counts
    rank: int
    slices: NDArray[np.int64]
    """The run's slice for each of the trace's own."""
    process: Process | None = None


def place_at_markers(
    stream: str, traces: Sequence[Counts], processes: Sequence[Process], timeline: Timeline
) -> list[Placed]:
    by_token = {trace.token: trace for trace in traces}
    placed = []
    for process in processes:
        if not len(process.launches if stream == "gpu" else process.stamps):
            continue
        trace = by_token.get(process.token)
        slices = timeline.slices_of[process.token][process.first_slices]
        if trace is None:
            raise InputError(
                f"A process passed markers but left no {stream.upper()} counts, so it ran outside "
                "the profiler. If a launcher started it, name that as the workload's `launcher`."
            )
        if trace.slices > len(slices) or (stream == "cpu" and trace.slices != len(slices)):
            raise InputError(
                f"{trace.path}: has {trace.slices} slices, but its process's stamps give "
                f"{len(slices)}. One of them is cut short; profile again."
            )
        placed.append(Placed(trace, max(process.rank, 0), slices, process))
    lost = [trace for trace in traces if trace.token and trace.token not in timeline.slices_of]
    if lost and (stream == "cpu" or any(trace.slices for trace in lost)):
        raise InputError(f"{lost[0].path}: its process's stamps are missing; profile again.")
    return placed


def _shells(trace: Counts) -> set[str]:
    return SHELLS & {Path(module).name for module in set(trace.blocks["module"])}


def working_threads(traces: Sequence[Counts]) -> int | None:
    """How many threads did real work, in all processes but shells. None if no trace says."""
    blocks = [count for trace in traces if not _shells(trace) for count in trace.thread_blocks]
    least = min(WORKING_SHARE * sum(blocks), WORKING_BLOCKS)
    return sum(count >= least for count in blocks) or None


def place_at_intervals(traces: Sequence[Counts]) -> Placed:
    """A simulator follows one process, so take the busiest: the others launch it."""
    trace = max(traces, key=lambda trace: trace.block_totals().sum())
    if shells := _shells(trace):
        raise InputError(
            f"The profile is of a wrapper script: {shells.pop()} did more work than anything that "
            "it started here. Name the program itself as the command."
        )
    return Placed(trace, 0, np.arange(trace.slices))


def share_left_out(traces: Sequence[Counts], placed: Sequence[Placed]) -> float:
    total = sum(trace.block_totals().sum() for trace in traces)
    share = float(1 - sum(part.counts.block_totals().sum() for part in placed) / total)
    if share > NOTABLE_SHARE:
        warn(f"{share:.0%} of the CPU's instructions ran in other processes, and are left out.")
    return max(share, 0.0)
