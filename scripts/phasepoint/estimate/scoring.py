"""How well a selection does against runs in which every slice was timed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.estimate.estimator import multipliers, region_totals
from phasepoint.formats.regions import Region

TRANSFER_DRAWS = 20


@dataclass(frozen=True)
class Score:
    error_percent: float
    transfer_error_percent: float | None
    """None without markers."""
    speedup: float | None
    """None if the regions measure 0."""


class Scorer:
    """`times` has an entry for each slice of the run, and 0 for those outside the window."""

    def __init__(self, times: NDArray[np.float64], markers: Sequence[str] | None) -> None:
        self._times = times
        self._elsewhere = None
        if markers is not None:
            ids: dict[str, int] = {}
            marker_ids = [ids.setdefault(marker, len(ids)) for marker in markers]
            factors = 2 ** np.random.default_rng(0).uniform(-1, 1, (TRANSFER_DRAWS, len(ids)))
            self._elsewhere = factors[:, marker_ids] * times

    def score(self, regions: Sequence[Region]) -> Score:
        cost = region_totals(regions, self._times).sum()
        return Score(
            _error_percent(regions, self._times),
            None if self._elsewhere is None else _error_percent(regions, self._elsewhere),
            float(self._times.sum() / cost) if cost else None,
        )


def _error_percent(regions: Sequence[Region], times: NDArray[np.float64]) -> float:
    estimates = region_totals(regions, times) @ multipliers(regions)
    return float(100 * np.abs(estimates / times.sum(axis=-1) - 1).mean())
