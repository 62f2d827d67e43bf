"""What selection knows of a run: each slice's code, length, marker and pilot measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phasepoint.formats.markers import is_graph, is_launch, numbered
from phasepoint.formats.streams import Stream
from phasepoint.formats.window import Window
from phasepoint.select.projection import project

SIGNATURE_DIMENSIONS = 24
UNMARKED_DIMENSIONS = 64
"""With no markers to tell slices apart, their code must be seen more sharply."""
_INTERVAL_LENGTHS = 50
"""Slices that differ more in length were cut at markers, even if those are not given."""


def is_gpu(stream_name: str) -> bool:
    return stream_name.lower().startswith("gpu")


def _launches_nothing(markers: Sequence[str]) -> NDArray[np.bool_]:
    names, (numbers,) = numbered(markers)
    return np.array([not is_launch(name) and not is_graph(name) for name in names], bool)[numbers]


def within(stream: Stream, window: Window) -> Stream:
    """The stream's slices in the window, sharing its memory."""
    if len(window) == stream.slices:
        return stream
    counts = stream.counts
    starts = counts.indptr[window.first_slice : window.last_slice + 2]
    entries = slice(starts[0], starts[-1])
    # The constructor would copy a view that is much smaller than its base.
    part = csr_array((len(window), counts.shape[1]), dtype=counts.dtype)
    part.data, part.indices = counts.data[entries], counts.indices[entries]
    part.indptr = starts - starts[0]
    return Stream(stream.name, part)


@dataclass(frozen=True)
class Summary:
    """What selection takes from a stream."""

    name: str
    run_instructions: NDArray[np.float64]
    in_window: Stream
    dimensions: int
    seed: int

    def signatures(self, slices: NDArray[np.int64]) -> NDArray[np.float32]:
        """A row for each of these slices of the window."""
        whole = self.in_window
        if 2 * len(slices) > whole.slices:
            return project([whole], self.dimensions, self.seed).astype(np.float32)[slices]
        part = Stream(self.name, whole.counts[slices])
        return project([part], self.dimensions, self.seed).astype(np.float32)


@dataclass(frozen=True)
class Profile:
    """Whatever is named `run_` covers the whole run, and the rest covers the window."""

    streams: Sequence[Summary]
    run_markers: Sequence[str] | None
    run_host_only: NDArray[np.bool_]
    """Which slices are known to launch no kernel."""
    window: Window
    metric: str | None = None
    pilots: NDArray[np.float64] | None = None
    """A row for each pilot run and a column for each slice."""
    run_in_graph: NDArray[np.bool_] | None = None
    """Which slices are kernels of a CUDA graph, if any is."""

    @cached_property
    def instructions(self) -> NDArray[np.float64]:
        """A row for each stream and a column for each slice."""
        return np.array([stream.run_instructions[self.window.rows] for stream in self.streams])

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        """Which slices are empty though they should not be: a GPU does idle up to a user's mark."""
        empty: NDArray[np.bool_] = self.instructions.sum(axis=0) == 0
        if self.run_markers is not None and all(is_gpu(stream.name) for stream in self.streams):
            slices = np.flatnonzero(empty)
            markers = [self.run_markers[self.window.first_slice + at] for at in slices.tolist()]
            empty[slices] = ~_launches_nothing(markers)
        return empty

    @cached_property
    def candidates(self) -> NDArray[np.int64]:
        """The slices with instructions or pilot time, numbered from the start of the window."""
        timed = False if self.pilots is None else self.pilots.any(axis=0)
        return np.flatnonzero(self.instructions.any(axis=0) | (timed & ~self.missing))

    @cached_property
    def marker_ids(self) -> NDArray[np.int64]:
        """A number for the marker that ends each slice; all 0 without markers."""
        if self.run_markers is None:
            return np.zeros(len(self.window), dtype=np.int64)
        return numbered(self.run_markers[self.window.rows])[1][0]

    @cached_property
    def plain(self) -> bool:
        """Whether code is all that tells slices apart, as in SimPoint's intervals."""
        if self.pilots is not None or self.marker_ids[:-1].any():
            return False
        short, long = np.percentile(self.instructions[:, self.candidates].sum(axis=0), [5, 95])
        return bool(long <= _INTERVAL_LENGTHS * short)

    def without_pilot(self) -> "Profile":
        return replace(self, pilots=None)

    def with_streams(self, names: Sequence[str]) -> "Profile":
        return replace(self, streams=[stream for stream in self.streams if stream.name in names])


def summarise(
    streams: Sequence[Stream], markers: Sequence[str] | None, window: Window | None = None
) -> Profile:
    window = window or Window(0, streams[0].slices - 1)
    marked = markers is not None and len(set(markers[window.rows][:-1])) > 1
    dimensions = SIGNATURE_DIMENSIONS if marked else UNMARKED_DIMENSIONS
    summaries = [
        Summary(stream.name, stream.instructions(), within(stream, window), dimensions, seed)
        for seed, stream in enumerate(streams)
    ]
    devices = [summary for summary in summaries if is_gpu(summary.name)] or summaries
    host_only = ~np.any([summary.run_instructions for summary in devices], axis=0)
    if markers is not None:
        host_only |= _launches_nothing(markers)
    return Profile(summaries, markers, host_only, window)
