"""A study's code vectors, a few slices at a time. A compiler's would fill the memory."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from phasepoint.aggregate.counts import Counts, each_slice, read_counts
from phasepoint.aggregate.placement import place_at_intervals, share_left_out, working_threads
from phasepoint.formats.streams import Stream

_AT_ONCE = 128


def _as_one_slice(path: Path) -> Counts:
    trace = read_counts(path, with_slices=False)
    totals = np.zeros(len(trace.blocks), dtype=np.uint64)
    for _, entries in each_slice(path):
        totals[entries["block"]] += entries["executions"]
    blocks = np.arange(len(totals), dtype=np.uint32)
    return replace(
        trace, slices=1, slice=np.zeros(len(totals), np.int64), block=blocks, executions=totals
    )


class Code:
    """Of the busiest process. What it ran after the last of the `slices` joins that one."""

    def __init__(self, profile: Path, slices: int) -> None:
        traces = [_as_one_slice(path) for path in sorted(profile.glob("*.cpu"))]
        busiest = place_at_intervals(traces)
        share_left_out(traces, [busiest])
        self.threads = working_threads(traces) or 1
        self._path, self._last = busiest.counts.path, slices - 1
        self._sizes = busiest.counts.blocks["instructions"].to_numpy(np.float64)

    def vectors(self) -> Iterator[Stream]:
        records = ((min(at, self._last), entries) for at, entries in each_slice(self._path))
        for _, group in groupby(records, key=lambda record: record[0] // _AT_ONCE):
            numbers, parts = zip(*group, strict=True)
            blocks = np.concatenate([part["block"] for part in parts])
            counts = np.concatenate([part["executions"] for part in parts]) * self._sizes[blocks]
            lengths = np.bincount(np.array(numbers) % _AT_ONCE, list(map(len, parts)))
            starts = np.r_[0, np.cumsum(lengths, dtype=np.int64)]
            rows = csr_array((counts, blocks, starts), shape=(len(lengths), len(self._sizes)))
            if len(parts) > len(lengths):
                rows.sum_duplicates()
            yield Stream("cpu", rows)
