"""Put the markers of a run's processes in one sequence of slices.

Processes are treated as threads are: their markers interleave in the order of time. Under MPI only
the first rank's markers cut slices, and each other rank is laid alongside.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.aggregate.ranks import align, pairing_keys
from phasepoint.formats.markers import EXIT
from phasepoint.formats.stamps import Process, Records
from phasepoint.support.errors import InputError


@dataclass(frozen=True)
class Timeline:
    markers: list[str]
    """What ends each slice; the last is EXIT."""
    stamps: Records
    """The start, and then the end of each slice."""
    leaders: list[Process]
    """The processes whose markers these are."""
    slices_of: dict[int, NDArray[np.int64]]
    """By process token: the run's slice for each of the process's own, its last included."""


def build_timeline(processes: Sequence[Process], place: str) -> Timeline:
    marked = [process for process in processes if len(process.stamps)]
    if not marked:
        raise InputError(f"{place}: holds no markers. Run the program again.")
    first_rank = min(max(process.rank, 0) for process in marked)
    leaders = [process for process in marked if process.rank <= first_rank]
    stamps = np.concatenate([process.stamps for process in leaders])
    order = np.argsort(stamps["wall_ns"], kind="stable")
    stamps = stamps.take(order)
    markers = list(np.concatenate([np.array(p.markers, object) for p in leaders])[order])

    slices_of = {}
    ends = np.cumsum([len(process.stamps) for process in leaders])
    for process, own in zip(leaders, np.split(np.argsort(order), ends[:-1]), strict=True):
        slices_of[process.token] = np.append(own, own[-1] + 1)

    start = min((process.start for process in leaders), key=lambda stamp: stamp["wall_ns"][0])
    if others := [process for process in marked if process.token not in slices_of]:
        first_keys = pairing_keys(markers, np.concatenate([p.sources for p in leaders])[order])
        first_ns = stamps["wall_ns"] - start["wall_ns"][0]
        for process in others:
            ns = process.stamps["wall_ns"] - process.start["wall_ns"][0]
            own = align(pairing_keys(process.markers, process.sources), ns, first_keys, first_ns)
            slices_of[process.token] = np.append(own, len(markers))

    exits = {process.token: _exit_of(process, processes, place) for process in marked}
    end = max((exits[process.token] for process in leaders), key=lambda stamp: stamp["wall_ns"][0])
    return Timeline([*markers, EXIT], np.concatenate([start, stamps, end]), leaders, slices_of)


def _exit_of(process: Process, processes: Sequence[Process], place: str) -> Records:
    """Its own exit or, after an exec, that of what it became."""
    for later in sorted(processes, key=lambda other: int(other.start["wall_ns"][0])):
        same = (later.pid, later.rank) == (process.pid, process.rank)
        if same and len(later.exit) and later.exit["wall_ns"][0] >= process.stamps["wall_ns"][-1]:
            return later.exit
    raise InputError(
        f"{place}: the stamps of process {process.pid} stop before its exit, so it was killed or "
        "the trace is cut short. Run it again."
    )
