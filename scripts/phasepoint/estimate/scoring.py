"""How well a selection does against runs in which every slice was timed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.estimate.estimator import multipliers
from phasepoint.formats.markers import is_graph, is_launch, numbered
from phasepoint.formats.regions import Region
from phasepoint.simulators.warmup import WARMUP_LAUNCHES

TRANSFER_DRAWS = 20


@dataclass(frozen=True)
class Score:
    error_percent: float
    transfer_error_percent: float | None
    """None without markers."""
    speedup: float | None
    """None if the regions measure 0."""
    net_speedup: float | None
    """With each region's warm-up counted, and overlaps once. None without markers."""


class Warmup:
    """What runs before a region to fill a simulator's caches: some launches, or else a slice."""

    def __init__(self, markers: Sequence[str]) -> None:
        self.names, (self.markers,) = numbered(markers)
        launching = np.array([is_launch(name) or is_graph(name) for name in self.names])
        self._launches = np.flatnonzero(launching[self.markers])
        self.description = f"{WARMUP_LAUNCHES} launches" if launching.any() else "one slice"

    def _start(self, region: Region) -> int:
        if not len(self._launches):
            return max(region.first_slice - 1, 0)
        first = int(np.searchsorted(self._launches, region.first_slice)) - WARMUP_LAUNCHES
        return int(self._launches[first]) if first >= 0 else 0

    def cost(self, regions: Sequence[Region], sizes: NDArray[np.float64]) -> float:
        """Of the regions with their warm-ups, where a slice that two need counts once."""
        cost, done = 0.0, 0
        for region in sorted(regions, key=lambda region: region.first_slice):
            cost += sizes[max(self._start(region), done) : region.last_slice + 1].sum()
            done = max(done, region.last_slice + 1)
        return float(cost)

    def net_speedup(self, regions: Sequence[Region], sizes: NDArray[np.float64]) -> float | None:
        cost = self.cost(regions, sizes)
        return float(sizes.sum() / cost) if cost else None


class Scorer:
    """`times` has an entry for each slice of the run, and 0 for those outside the window."""

    def __init__(self, times: NDArray[np.float64], markers: Sequence[str] | None) -> None:
        self._times, self._total = times, float(times.sum())
        self._warmup = None if markers is None else Warmup(markers)
        if self._warmup:
            shape = TRANSFER_DRAWS, len(self._warmup.names)
            self._factors = 2 ** np.random.default_rng(0).uniform(-1, 1, shape)
            self._elsewhere = self._factors @ np.bincount(self._warmup.markers, times)

    def score(self, regions: Sequence[Region]) -> Score:
        rows = np.concatenate([np.arange(r.first_slice, r.last_slice + 1) for r in regions])
        terms = self._times[rows] * np.repeat(multipliers(regions), [r.slices for r in regions])
        transfer, cost, net_cost = None, float(self._times[rows].sum()), 0.0
        if self._warmup:
            by_marker = np.bincount(self._warmup.markers[rows], terms, len(self._warmup.names))
            transfer = float(100 * np.abs(self._factors @ by_marker / self._elsewhere - 1).mean())
            net_cost = self._warmup.cost(regions, self._times)
        return Score(
            float(100 * abs(terms.sum() / self._total - 1)),
            transfer,
            self._total / cost if cost else None,
            self._total / net_cost if net_cost else None,
        )
