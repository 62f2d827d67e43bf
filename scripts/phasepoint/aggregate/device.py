"""The GPU's stream, with a vector for every launch; and what else the device did in each slice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from phasepoint.aggregate.columns import COLUMNS, gpu_columns
from phasepoint.aggregate.inference import Launches, find_donors
from phasepoint.aggregate.placement import Placed
from phasepoint.aggregate.timeline import Timeline
from phasepoint.formats.markers import is_graph
from phasepoint.formats.slices import COPY_COLUMNS, UNCOUNTED_MODULE, Counted
from phasepoint.formats.stamps import NAME_BITS, Process, Records, WorkKind
from phasepoint.support.errors import InputError

Ints = NDArray[np.int64]

MOST_INFERRED_ENTRIES = 10_000_000
"""Past this, a column is a whole function. Blocks would only repeat a few launches' detail."""


@dataclass(frozen=True)
class _Filled:
    """One process's launches."""

    launches: Launches
    names: list[str]
    rank: int
    slices: Ints
    measured: csr_array
    """A row for each launch, empty unless it was counted."""
    donors: Ints

    @cached_property
    def counted(self) -> NDArray[np.int8]:
        how = np.where(self.donors < 0, Counted.NOT, Counted.INFERRED).astype(np.int8)
        how[self.launches.instructions > 0] = Counted.MEASURED
        return how

    @property
    def scales(self) -> NDArray[np.float64]:
        return self.launches.warps / self.launches.warps[self.donors] * (self.donors >= 0)


def _fill(part: Placed, timeline: Timeline, sizes: csr_array) -> _Filled:
    process, trace = part.process, part.counts
    assert process
    own = process.launches
    rows = np.searchsorted(own, process.first_slices).astype(np.int32)[trace.slice]
    shape = (len(own) + 1, len(trace.blocks))
    executions = csr_array((trace.executions, (rows, trace.block.view(np.int32))), shape=shape)
    measured = executions @ sizes
    measured.resize(len(own), sizes.shape[1])

    work, kinds = process.work, process.work["tag"] >> 24
    records = np.flatnonzero((kinds == WorkKind.KERNEL) | (kinds == WorkKind.COUNTED))
    warps, gpu_ns = np.ones(len(own), np.int64), np.zeros(len(own), np.int64)
    if len(records):
        at = pd.Index(process.stamps["launch"][own]).get_indexer(pd.Index(work["launch"][records]))
        records, at = records[at >= 0], at[at >= 0]
        warps[at] = work["size"][records]
        np.maximum.at(gpu_ns, at, work["gpu_ns"][records])
    kernels = (process.stamps["tag"][own] & NAME_BITS).astype(np.int64)
    launches = Launches(kernels, warps, gpu_ns, measured.sum(axis=1).astype(np.float64))
    slices = timeline.slices_of[process.token][own]
    if len(empty := np.flatnonzero((launches.instructions == 0) & (gpu_ns == 0))):
        raise InputError(
            f"{trace.path}: slice {slices[empty[0]]} launches {process.names[kernels[empty[0]]]}, "
            "but its GPU vector is empty. The profiler lost it; profile again."
        )
    return _Filled(launches, process.names, part.rank, slices, measured, find_donors(launches))


def _by_function(table: pd.DataFrame) -> tuple[pd.DataFrame, csr_array]:
    groups = table.groupby(COLUMNS[:3], sort=True)
    places = np.arange(len(table), dtype=np.int32), groups.ngroup().to_numpy(np.int32)
    merged = groups["instructions"].sum().reset_index().assign(offset=0)[COLUMNS]
    return merged, csr_array((np.ones(len(table), np.uint64), places))


def _spread(part: _Filled, measured: csr_array, slices: int) -> csr_array:
    """The vectors of its launches that have a donor, in the run's slices."""
    given = np.flatnonzero(part.donors >= 0)
    places = part.slices[given].astype(np.int32), part.donors[given].astype(np.int32)
    vectors = csr_array((part.scales[given], places), shape=(slices, len(part.donors))) @ measured
    vectors.data = np.ceil(vectors.data, out=vectors.data).astype(np.uint64)
    return vectors


def _stand_ins(parts: Sequence[_Filled], slices: int) -> tuple[pd.DataFrame, csr_array]:
    """A column for each uncounted kernel and shape, with what the others would do in its time."""
    instructions = ns = 0.0
    for part in parts:
        inferred = part.counted == Counted.INFERRED
        instructions += (part.launches.instructions[part.donors] * part.scales)[inferred].sum()
        ns += part.launches.gpu_ns[inferred].sum()
    found = pd.concat(
        pd.DataFrame(
            {
                "rank": part.rank,
                "function": np.array(part.names, object)[part.launches.kernels[rows]],
                "offset": part.launches.shapes[rows],
                "slice": part.slices[rows].astype(np.int32),
                "ns": part.launches.gpu_ns[rows],
            }
        )
        for part in parts
        for rows in [part.donors < 0]
    )
    groups = found.groupby(["rank", "function", "offset"], sort=True)
    table = groups.size().reset_index().assign(module=UNCOUNTED_MODULE, instructions=0)[COLUMNS]
    values = np.ceil(found["ns"].to_numpy() * (instructions / ns if ns else 1)).astype(np.uint64)
    places = found["slice"].to_numpy(), groups.ngroup().to_numpy(np.int32)
    return table, csr_array((values, places), shape=(slices, len(table)))


def gpu_stream(
    placed: Sequence[Placed], timeline: Timeline
) -> tuple[csr_array, pd.DataFrame, NDArray[np.int8]]:
    """The vectors, their columns, and how each slice's came about."""
    slices = len(timeline.markers)
    blocks = pd.concat([p.counts.blocks.assign(rank=p.rank) for p in placed], ignore_index=True)
    table, sizes = gpu_columns(blocks)
    ends = np.cumsum([len(part.counts.blocks) for part in placed])
    parts = [
        _fill(part, timeline, sizes[end - len(part.counts.blocks) : end])
        for part, end in zip(placed, ends, strict=True)
    ]
    measured = [part.measured for part in parts]
    inferred = sum(
        np.diff(part.measured.indptr)[part.donors[part.counted == Counted.INFERRED]].sum()
        for part in parts
    )
    if inferred > MOST_INFERRED_ENTRIES:
        table, merging = _by_function(table)
        measured = [rows @ merging for rows in measured]
    vectors, *others = (_spread(*each, slices) for each in zip(parts, measured, strict=True))
    vectors = sum(others, vectors)
    if any((part.donors < 0).any() for part in parts):
        uncounted, values = _stand_ins(parts, slices)
        table = pd.concat([table, uncounted], ignore_index=True) if len(table) else uncounted
        vectors = hstack([vectors, values], format="csr")
    counted = np.zeros(slices, np.int8)
    for part in parts:
        np.maximum.at(counted, part.slices, part.counted)
    return vectors, table, counted


def _placed_work(
    processes: Sequence[Process], timeline: Timeline, *kinds: WorkKind
) -> Iterator[tuple[Ints, Records]]:
    """Each process's records, with the slice of the first launch that is no earlier than each."""
    for process in processes:
        if len(process.stamps):
            work = process.work[np.isin(process.work["tag"] >> 24, kinds)]
            # The driver numbers all calls in turn. Racing threads can stamp theirs out of order.
            ids = np.maximum.accumulate((process.unopened or process).stamps["launch"])
            own = process.first_slices[np.searchsorted(ids, work["launch"])]
            yield timeline.slices_of[process.token][own], work


def other_work(processes: Sequence[Process], timeline: Timeline) -> dict[str, Ints]:
    """Each slice's copies and fills, and whether the program then read a stopwatch of its own."""
    totals = np.zeros((len(COPY_COLUMNS), len(timeline.markers)), np.int64)
    for slices, work in _placed_work(processes, timeline, WorkKind.COPY, WorkKind.FILL):
        np.add.at(totals.T, slices, np.c_[np.ones_like(slices), work["size"], work["gpu_ns"]])
    stopwatch = np.zeros(len(timeline.markers), np.int64)
    for slices, _ in _placed_work(processes, timeline, WorkKind.STOPWATCH):
        stopwatch[slices] = 1
    return dict(zip(COPY_COLUMNS, totals, strict=True)) | {"stopwatch": stopwatch}


def graph_places(timeline: Timeline) -> dict[str, NDArray[np.int32]]:
    """For each slice that is a graph's kernel, N + 1 of `graph:N` and its place in that launch."""
    graphs, places = np.zeros((2, len(timeline.markers)), np.int32)
    for process in timeline.leaders:
        if (host := process.unopened) and (calls := process.host_calls) is not None:
            numbers = [int(n.partition(":")[2]) + 1 if is_graph(n) else 0 for n in host.names]
            slices = timeline.slices_of[process.token][:-1]
            graphs[slices] = np.array(numbers)[host.stamps["tag"] & NAME_BITS][calls]
            places[slices] = np.arange(len(calls)) - process.first_slices[calls]
    return {"graph": graphs, "place": places} if graphs.any() else {}
