"""How well a selection does against runs in which every slice was timed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.estimate.estimator import multipliers, region_totals
from phasepoint.formats.markers import is_graph, is_launch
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
        launching = {marker for marker in set(markers) if is_launch(marker) or is_graph(marker)}
        self._launches = np.flatnonzero([marker in launching for marker in markers])
        self.description = f"{WARMUP_LAUNCHES} launches" if launching else "one slice"

    def _start(self, region: Region) -> int:
        if not len(self._launches):
            return max(region.first_slice - 1, 0)
        first = int(np.searchsorted(self._launches, region.first_slice)) - WARMUP_LAUNCHES
        return int(self._launches[first]) if first >= 0 else 0

    def net_speedup(self, regions: Sequence[Region], sizes: NDArray[np.float64]) -> float | None:
        needed = np.zeros(len(sizes), dtype=bool)
        for region in regions:
            needed[self._start(region) : region.last_slice + 1] = True
        cost = sizes[needed].sum()
        return float(sizes.sum() / cost) if cost else None


class Scorer:
    """`times` has an entry for each slice of the run, and 0 for those outside the window."""

    def __init__(self, times: NDArray[np.float64], markers: Sequence[str] | None) -> None:
        self._times = times
        self._elsewhere = None
        self._warmup = None if markers is None else Warmup(markers)
        if markers is not None:
            ids: dict[str, int] = {}
            marker_ids = [ids.setdefault(marker, len(ids)) for marker in markers]
            factors = 2 ** np.random.default_rng(0).uniform(-1, 1, (TRANSFER_DRAWS, len(ids)))
            self._elsewhere = factors[:, marker_ids] * times

    def score(self, regions: Sequence[Region]) -> Score:
        cost = region_totals(regions, self._times).sum()
        return Score(
            error_percent(regions, self._times),
            None if self._elsewhere is None else error_percent(regions, self._elsewhere),
            float(self._times.sum() / cost) if cost else None,
            self._warmup.net_speedup(regions, self._times) if self._warmup else None,
        )


def error_percent(regions: Sequence[Region], times: NDArray[np.float64]) -> float:
    estimates = region_totals(regions, times) @ multipliers(regions)
    return float(100 * np.abs(estimates / times.sum(axis=-1) - 1).mean())
