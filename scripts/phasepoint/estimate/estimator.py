"""From the regions' measurements to the whole run's total, with its interval (docs/method.md)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.estimate.interval import MOST_UNSEEN, is_census, spread, t95, why_no_interval
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

Floats = NDArray[np.float64]

MOST_STALLS = 0.05
_SLOWEST_UNSEEN = 3
_ROUNDING = 1e-7
_ALL_ALIKE = (
    "like regions measure exactly alike, so they cannot show how much the slices that were not "
    "measured differ"
)


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` bound a 95% interval, or `interval_reason` says why there is none."""

    estimate: float
    low: float | None = None
    high: float | None = None
    interval_reason: str | None = None
    rerun_low: float | None = None
    """With `rerun_high`, the interval widened by the drift between repeated runs."""
    rerun_high: float | None = None


def region_totals(regions: Sequence[Region], slices: Floats) -> Floats:
    """Sum the last axis, which has an entry for each slice of the run, over each region."""
    return np.stack([slices[..., region.rows].sum(axis=-1) for region in regions], axis=-1)


def multipliers(regions: Sequence[Region]) -> Floats:
    return np.array([region.multiplier for region in regions])


def _without_drift(regions: Sequence[Region], runs: Floats) -> Floats:
    """Scale each run to the mean total: a slow run slows the regions and the rest alike."""
    totals = runs @ multipliers(regions)
    return runs * (totals.mean() / totals)[:, None] if totals.all() else runs


def _was_piloted(regions: Sequence[Region], metric: str) -> bool:
    first = regions[0]
    return first.pilot is not None and (first.metric or "").casefold() == metric.casefold()


def _unmet_stalls(regions: Sequence[Region], metric: str, gap: float, runs: int) -> float:
    """The share of wall time that stalls which hit no region may add. A quiet machine has few."""
    if "wall" not in metric.casefold() or is_census(regions):
        return 0.0
    if not _was_piloted(regions, metric):
        return min(2 * gap, MOST_STALLS)
    # The pilot's own stalls are in the width already, but a single run may have many more.
    return min(gap, MOST_STALLS) if runs == 1 else 0.0


def _unseen(regions: Sequence[Region]) -> float:
    """Code that no region resembles may well cost twice what the rest does.

    Much of it is many kinds of code, and those average out.
    """
    return min(max(region.unseen or 0 for region in regions), MOST_UNSEEN)


def _slow_unseen(regions: Sequence[Region], values: Floats) -> float:
    """Where some regions are very slow, the code that is unlike them all may be so too."""
    if not (unseen := _unseen(regions)):
        return 0.0
    expected = np.array([region.expected for region in regions], dtype=np.float64)
    usual = multipliers(regions) @ values / (multipliers(regions) @ expected)
    slowest = float((values / expected).max() / usual)
    return min(unseen * min(slowest, _SLOWEST_UNSEEN), MOST_UNSEEN)


def _with_interval(estimate: float, below: float, above: float, each_run: Floats) -> Estimate:
    def bounds(drift: float) -> tuple[float, float]:
        return max(estimate - math.hypot(below, drift), 0), estimate + math.hypot(above, drift)

    if len(each_run) == 1 or not np.isfinite(each_run).all():
        return Estimate(estimate, *bounds(0))
    drift = t95(len(each_run) - 1) * float(each_run.std(ddof=1)) / math.sqrt(len(each_run))
    return Estimate(estimate, *bounds(0), None, *bounds(drift))


def _total(regions: Sequence[Region], runs: Floats) -> float:
    return math.fsum(multipliers(regions) * runs.mean(axis=0))


def estimate_total(regions: Sequence[Region], runs: Floats, metric: str) -> Estimate:
    """`runs` has a row for each repeated run and a column for each region."""
    total = _total(regions, runs)
    if reason := why_no_interval(regions):
        return Estimate(total, interval_reason=reason)
    if total == 0:
        return Estimate(
            total, interval_reason="every region measures 0, though other slices may not"
        )
    mean = runs.mean(axis=0)
    piloted = mean if _was_piloted(regions, metric) else None
    width, gap, slow_tail, fast_side = spread(regions, _without_drift(regions, runs), mean, piloted)
    if width <= _ROUNDING * total and not is_census(regions):
        return Estimate(total, interval_reason=_ALL_ALIKE)
    stalls = _unmet_stalls(regions, metric, gap, len(runs))
    above = max(math.hypot(width, slow_tail, total * _unseen(regions)), total * stalls)
    above = max(above, total * _slow_unseen(regions, mean))
    return _with_interval(total, fast_side * width, above, runs @ multipliers(regions))


def estimate_ratio(
    regions: Sequence[Region], above: Floats, below: Floats, metrics: tuple[str, str]
) -> Estimate:
    """The ratio of two totals. Its error is that of the total of above − ratio × below."""
    divisor = _total(regions, below)
    if divisor == 0:
        raise InputError(f"{metrics[1]} is 0 in every region, so there is nothing to divide by.")
    ratio = _total(regions, above) / divisor
    if reason := why_no_interval(regions):
        return Estimate(ratio, interval_reason=reason)
    sides = _without_drift(regions, above), ratio * _without_drift(regions, below)
    means = [side.mean(axis=0) for side in sides]
    piloted = [mean for mean, m in zip(means, metrics, strict=True) if _was_piloted(regions, m)]
    as_piloted = piloted[0] if len(piloted) == 1 else None
    width, gap, *_ = spread(regions, sides[0] - sides[1], np.mean(means, axis=0), as_piloted)
    if width <= _ROUNDING * ratio * divisor and not is_census(regions):
        return Estimate(ratio, interval_reason=_ALL_ALIKE)
    # Unseen code moves a ratio only as far as its own ratio differs, as some region's does.
    most_apart = max(
        (abs(a - b) / max(a, b) for a, b in zip(*means, strict=True) if a > 0 or b > 0), default=0
    )
    width = math.hypot(width / divisor, ratio * _unseen(regions) * most_apart)
    raised, lowered = (ratio * _unmet_stalls(regions, m, gap, len(above)) for m in metrics)
    with np.errstate(divide="ignore", invalid="ignore"):
        each_run = (above @ multipliers(regions)) / (below @ multipliers(regions))
    return _with_interval(ratio, max(width, lowered), max(width, raised), each_run)
