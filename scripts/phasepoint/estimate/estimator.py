"""From the regions' measurements to the whole run's total, with its interval (docs/method.md)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

Floats = NDArray[np.float64]

_PERSISTENCES = np.linspace(0, 1, 11)
# Neighbouring differences share their ends, which leaves two thirds of the degrees of freedom.
_FREEDOM_OF_PAIRS = 2 / 3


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


def _t95(freedom: float) -> float:
    return float(stdtrit(freedom, 0.975))


def _why_no_interval(regions: Sequence[Region]) -> str | None:
    if any(not r.expected or r.deviation is None or r.mismatch is None for r in regions):
        return (
            "the regions are not a probability sample, or their file lacks the columns expected, "
            "deviation and mismatch; `phasepoint select` writes them with its default method"
        )
    if len(regions) == 1 and regions[0].multiplier != 1:
        return "one region cannot show how much the slices differ; select more"
    return None


class _Design:
    """The columns that say how the regions were drawn."""

    def __init__(self, regions: Sequence[Region]) -> None:
        positions = {region.region: at for at, region in enumerate(regions)}
        self.multipliers = multipliers(regions)
        self.usual = np.array([r.expected for r in regions], dtype=np.float64)
        self.pilot = np.array([r.pilot or r.expected for r in regions], dtype=np.float64)
        self.noise = np.array([r.deviation for r in regions], dtype=np.float64) ** 2
        self.mismatch = max(region.mismatch or 0 for region in regions)
        self.twins = np.array(
            [at if r.twin is None else positions.get(r.twin, at) for at, r in enumerate(regions)]
        )
        self.paired = (self.twins != np.arange(len(regions))) & (self.noise > 0)

    def variances(self, values: Floats, scales: Floats, persistence: float) -> tuple[float, float]:
        """The estimate's variance from differences within strata, and from its mix of work."""
        expected = self.usual + persistence * (self.pilot - self.usual)
        masses, paired, twins = self.multipliers * expected, self.paired, self.twins[self.paired]
        rates, levels = values / expected, (scales / expected) ** 2
        terms = masses**2 * self.noise
        gaps = (rates[paired] - rates[twins]) ** 2 / (self.noise[paired] + self.noise[twins])
        seen = terms[paired] @ gaps
        # A region with no twin is taken to be as much noisier than forecast as the others are.
        foreseen = terms[paired] @ (levels[paired] + levels[twins]) / 2
        alone = (seen / foreseen if foreseen else 1) * (terms[~paired] @ levels[~paired])
        spread = np.average((rates - np.average(rates, weights=masses)) ** 2, weights=masses)
        return float(seen + alone), float(spread * (self.mismatch * masses.sum()) ** 2)

    def half_width(self, runs: Floats, scales: Floats, as_piloted: Floats | None) -> float:
        """`runs` are free of drift; `scales` are their magnitudes, as they may be differences."""
        values = runs.mean(axis=0)
        fits = [self.variances(values, scales, persistence) for persistence in _PERSISTENCES]
        best = int(np.argmin(np.sum(fits, axis=1)))
        within, mix = fits[best]
        if len(runs) > 1:
            unmeasured = self.multipliers * np.maximum(self.multipliers - 1, 0)
            within = max(within, float(unmeasured @ runs.var(axis=0, ddof=1)) / len(runs))
        terms = ((self.multipliers * scales) ** 2 * self.noise)[self.paired]
        shares = terms / terms.sum() if terms.any() else np.ones(1)
        width = _t95(max(_FREEDOM_OF_PAIRS / float(shares @ shares), 2)) * math.sqrt(within + mix)
        if as_piloted is None:
            return width
        # A sample mostly misses rare stalls, but the pilot saw every slice. Its scatter counts
        # unless the regions show that it recurs, for then the multipliers have allowed for it.
        # `noise` is half of that scatter, and the most that is ever assumed.
        chance = min(1, 2 * (1 - _PERSISTENCES[best]))
        piloted = chance * ((self.multipliers * as_piloted) ** 2 @ self.noise)
        return max(width, _t95(math.inf) * math.sqrt(piloted))


def _without_drift(regions: Sequence[Region], runs: Floats) -> Floats:
    """Scale each run to the mean total: a slow run slows the regions and the rest alike."""
    totals = runs @ multipliers(regions)
    return runs * (totals.mean() / totals)[:, None] if totals.all() else runs


def _was_piloted(regions: Sequence[Region], metric: str) -> bool:
    first = regions[0]
    return first.pilot is not None and (first.metric or "").casefold() == metric.casefold()


def _with_interval(estimate: float, width: float, each_run: Floats) -> Estimate:
    bounds = max(estimate - width, 0), estimate + width
    if len(each_run) == 1 or not np.isfinite(each_run).all():
        return Estimate(estimate, *bounds)
    drift = _t95(len(each_run) - 1) * float(each_run.std(ddof=1)) / math.sqrt(len(each_run))
    wider = math.hypot(width, drift)
    return Estimate(estimate, *bounds, None, max(estimate - wider, 0), estimate + wider)


def _total(regions: Sequence[Region], runs: Floats) -> float:
    return math.fsum(multipliers(regions) * runs.mean(axis=0))


def estimate_total(regions: Sequence[Region], runs: Floats, metric: str) -> Estimate:
    """`runs` has a row for each repeated run and a column for each region."""
    total = _total(regions, runs)
    if reason := _why_no_interval(regions):
        return Estimate(total, interval_reason=reason)
    if total == 0:
        return Estimate(
            total, interval_reason="every region measures 0, though other slices may not"
        )
    mean = runs.mean(axis=0)
    width = _Design(regions).half_width(
        _without_drift(regions, runs), mean, mean if _was_piloted(regions, metric) else None
    )
    return _with_interval(total, width, runs @ multipliers(regions))


def estimate_ratio(
    regions: Sequence[Region], above: Floats, below: Floats, metrics: tuple[str, str]
) -> Estimate:
    """The ratio of two totals. Its error is that of the total of above − ratio × below."""
    divisor = _total(regions, below)
    if divisor == 0:
        raise InputError(f"{metrics[1]} is 0 in every region, so there is nothing to divide by.")
    ratio = _total(regions, above) / divisor
    if reason := _why_no_interval(regions):
        return Estimate(ratio, interval_reason=reason)
    sides = _without_drift(regions, above), ratio * _without_drift(regions, below)
    means = [side.mean(axis=0) for side in sides]
    piloted = [mean for mean, m in zip(means, metrics, strict=True) if _was_piloted(regions, m)]
    width = _Design(regions).half_width(
        sides[0] - sides[1], np.mean(means, axis=0), piloted[0] if len(piloted) == 1 else None
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        each_run = (above @ multipliers(regions)) / (below @ multipliers(regions))
    return _with_interval(ratio, width / divisor, each_run)
