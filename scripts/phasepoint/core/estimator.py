"""From the regions' measurements to the whole run's total."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.core.regions import Region


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` bound a 95% interval, or `interval_reason` says why there is none."""

    estimate: float
    low: float | None = None
    high: float | None = None
    interval_reason: str | None = None


def region_totals(regions: Sequence[Region], slices: NDArray[np.float64]) -> NDArray[np.float64]:
    """Sum the last axis, which has an entry for each slice of the run, over each region."""
    return np.stack([slices[..., region.rows].sum(axis=-1) for region in regions], axis=-1)


def multipliers(regions: Sequence[Region]) -> NDArray[np.float64]:
    return np.array([region.multiplier for region in regions])


def estimate_total(regions: Sequence[Region], runs: NDArray[np.float64], metric: str) -> Estimate:
    """`runs` has a row for each repeated run and a column for each region."""
    return Estimate(
        math.fsum(multipliers(regions) * runs.mean(axis=0)),
        interval_reason="the regions file has no deviation column",
    )


def estimate_ratio(
    regions: Sequence[Region], above: NDArray[np.float64], below: NDArray[np.float64]
) -> Estimate:
    return Estimate(
        estimate_total(regions, above, "").estimate / estimate_total(regions, below, "").estimate,
        interval_reason="the regions file has no deviation column",
    )
