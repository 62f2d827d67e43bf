"""How far an estimate may be out, judged by how like regions differ (docs/method.md)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from phasepoint.estimate import mixes
from phasepoint.formats.regions import Region

Floats = NDArray[np.float64]


_OUT_OF_LINE = 6
"""A squared miss counts as noise up to at least this many times the median one."""
_DOUBT = 3
_WELL_FORETOLD = 0.55
"""Peers that explain this much of the variance in their phase show that it is not noise."""
_FAST_SIDE = 0.85
"""Typical slices leave out more slow ones than fast ones, so a total is seldom far too high."""
_FEW_REGIONS, _MOST_SLOW_TAIL = 15, 0.02
LEAST_COMPARISONS = 3
MOST_UNSEEN = 0.1
_PERSISTENCES = np.linspace(0, 1, 11)
_SHARES_PER_INSTRUCTION = np.array([0, 0.5, 0.8, 0.95, 0.99, 0.999])
_HEAVY_TAILS = 1.1
"""Student's t is for normal differences, and those of real slices have longer tails."""
_MOST_HIDDEN, _FAR_APART = 1.5, 0.3
"""Odd slices may give this many times the assumed noise, if kinds of work differ by this much."""
_UNSTEADY_GAP, _UNSTEADY_GAP_ALONE = 0.03, 0.016
"""Twins that agree better than this speak against odd slices, but less so for other work."""
# Neighbouring differences share their ends, which leaves two thirds of the degrees of freedom.
_FREEDOM_OF_PAIRS = 2 / 3


class Spread(NamedTuple):
    half_width: float
    """Of the 95% interval."""
    gap: float
    """How much like regions typically differ, as a fraction."""
    slow_tail: float = 0.0
    """What slow slices that no region is like may add to a total, beyond the half-width."""
    fast_side: float = 1.0
    """How much of the half-width a total needs below it."""


def t95(freedom: float) -> float:
    return float(stdtrit(freedom, 0.975))


def _freedom(terms: Floats) -> float:
    """Satterthwaite's degrees of freedom, for a sum of squares expected to be in these ratios."""
    shares = terms / terms.sum() if terms.any() else np.ones(1)
    return max(_FREEDOM_OF_PAIRS / float(shares @ shares), 2.5)


def _variance(values: Floats, weights: Floats) -> float:
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def _typical_gap(rates: Floats, others: Floats, weights: Floats) -> float:
    usable = (weights > 0) & (rates > 0) & (others > 0)
    if not usable.any():
        return 0.0
    gaps = np.abs(np.log(rates[usable] / others[usable]))
    order = np.argsort(gaps)
    running = np.cumsum(weights[usable][order])
    return float(gaps[order][np.searchsorted(running, running[-1] / 2)])


def _repeat_variance(multipliers: Floats, runs: Floats) -> float:
    """The least variance that the regions' noise from run to run implies."""
    if len(runs) == 1:
        return 0.0
    unmeasured = multipliers * np.maximum(multipliers - 1, 0)
    return float(unmeasured @ runs.var(axis=0, ddof=1)) / len(runs)


class _Twins:
    """For regions drawn at random from strata: each is compared with the one most like it."""

    def __init__(self, regions: Sequence[Region]) -> None:
        positions = {region.region: at for at, region in enumerate(regions)}
        self.multipliers = np.array([r.multiplier for r in regions])
        self.usual = np.array([r.expected for r in regions], dtype=np.float64)
        # The multipliers meet the total of a second forecast too, so any blend of the two will do.
        self.blind = all(r.instruction_share is not None for r in regions)
        if self.blind:
            other, self.leanings = [r.instruction_share for r in regions], _SHARES_PER_INSTRUCTION
        else:
            other, self.leanings = [r.pilot or r.expected for r in regions], _PERSISTENCES
        self.other = np.array(other, dtype=np.float64)
        self.noise = np.array([r.deviation for r in regions], dtype=np.float64) ** 2
        self.mismatch = max(region.mismatch or 0 for region in regions)
        self.twins = np.array(
            [at if r.twin is None else positions.get(r.twin, at) for at, r in enumerate(regions)]
        )
        self.paired = (self.twins != np.arange(len(regions))) & (self.noise > 0)

    def variances(self, values: Floats, scales: Floats, leaning: float) -> tuple[float, float]:
        """The estimate's variance from differences within strata, and from its mix of work."""
        expected = self.usual + leaning * (self.other - self.usual)
        masses, paired, twins = self.multipliers * expected, self.paired, self.twins[self.paired]
        rates, levels = values / expected, (scales / expected) ** 2
        terms = masses**2 * self.noise
        gaps = (rates[paired] - rates[twins]) ** 2 / (self.noise[paired] + self.noise[twins])
        seen = terms[paired] @ gaps
        # A region with no twin is taken to be as much noisier than forecast as the others are.
        foreseen = terms[paired] @ (levels[paired] + levels[twins]) / 2
        alone = (seen / foreseen if foreseen else 1) * (terms[~paired] @ levels[~paired])
        mix = _variance(rates, masses) * (self.mismatch * masses.sum()) ** 2
        return float(seen + alone), float(mix)

    def _hidden_variance(self, runs: Floats, scales: Floats, leaning: float, gap: float) -> float:
        """The least variance without a pilot, when a few odd slices may have escaped the sample.

        They can differ as kinds of work do, but are rare where twins agree closely. Repeats bring
        them out among twins, and say nothing of a region that has none.
        """
        expected = self.usual + leaning * (self.other - self.usual)
        masses = self.multipliers * expected
        level = self.multipliers @ scales / masses.sum()
        apart = math.sqrt(_variance(runs.mean(axis=0) / expected, masses)) / level
        unsteady = (gap / np.where(self.paired, _UNSTEADY_GAP, _UNSTEADY_GAP_ALONE)).clip(max=1)
        factor = _MOST_HIDDEN * min(apart / _FAR_APART, 1) * unsteady**2
        noise = self.noise * (~self.paired | (len(runs) == 1))
        return float((factor * self.multipliers * scales) ** 2 @ noise)

    def spread(self, runs: Floats, scales: Floats, as_piloted: Floats | None) -> Spread:
        values = runs.mean(axis=0)
        fits = [self.variances(values, scales, leaning) for leaning in self.leanings]
        best = int(np.argmin(np.sum(fits, axis=1)))
        within, mix = fits[best]
        within = max(within, _repeat_variance(self.multipliers, runs))
        masses = self.multipliers * scales
        freedom = _freedom((masses**2 * self.noise)[self.paired])
        width = _HEAVY_TAILS * math.hypot(
            t95(freedom) * math.sqrt(within), t95(max(len(values) - 1, freedom)) * math.sqrt(mix)
        )
        if as_piloted is not None:
            # A sample mostly misses rare stalls, but the pilot saw every slice. Its scatter counts
            # unless the regions show that it recurs, for then the multipliers have allowed for it.
            # `noise` is half of that scatter: all of it counts in one run, less in a mean of many.
            chance = min(1, 2 * (1 - self.leanings[best])) * (1 + 1 / len(runs))
            piloted = chance * ((self.multipliers * as_piloted) ** 2 @ self.noise)
            width = max(width, t95(math.inf) * math.sqrt(piloted))
        rates = scales / self.usual
        gap = _typical_gap(rates, rates[self.twins], masses * self.paired)
        if self.blind and gap:
            hidden = self._hidden_variance(runs, scales, self.leanings[best], gap)
            width = max(width, t95(freedom) * math.sqrt(hidden))
        return Spread(width, gap)


class _Peers:
    """For regions chosen as typical: each is compared with a forecast from those around it."""

    def __init__(self, regions: Sequence[Region]) -> None:
        positions = {region.region: at for at, region in enumerate(regions)}
        self.multipliers = np.array([r.multiplier for r in regions])
        self.expected = np.array([r.expected for r in regions], dtype=np.float64)
        self.leverages = np.array([r.leverage for r in regions], dtype=np.float64)
        self.contrasts = np.zeros((len(regions), len(regions)))
        for at, region in enumerate(regions):
            for peer, weight in region.peers or ():
                self.contrasts[at, positions.get(peer, at)] -= weight
        self.contrasts -= np.diag(self.contrasts.sum(axis=1))
        self.phases = connected_components(self.contrasts)[1]
        # Each phase spends one of its regions on its own level.
        self.comparisons = len(regions) - len(set(self.phases))

    def _noise_variance(self, rates: Floats, scales: Floats) -> float:
        """The variance if like slices differ at random, so that a typical one is no better.

        It counts as far as the peers foretell a region no better than its phase's mean does.
        """
        checked = self.contrasts.any(axis=1)
        contrasts, unmeasured = self.contrasts[checked], self.multipliers * (self.multipliers - 1)
        weights = (unmeasured * self.expected**2)[checked].clip(0)
        squares = (contrasts @ rates) ** 2 / (contrasts**2).sum(axis=1)
        members = np.bincount(self.phases)[self.phases][checked]
        means = np.bincount(self.phases, rates)[self.phases][checked] / members
        by_phase = weights @ ((rates[checked] - means) ** 2 * members / (members - 1))
        if not by_phase or not scales.all():
            return 0.0
        # Among a few regions, one may be out of line, or be foretold, by luck.
        trust = self.comparisons / (self.comparisons + _DOUBT)
        # A region far out of line has other code than its peers, which the leverages allow for.
        relative = squares / (scales / self.expected)[checked] ** 2
        ordinary = np.minimum(relative, _OUT_OF_LINE / trust**3 * np.median(relative))
        noise = np.average(ordinary, weights=weights) * (unmeasured.clip(0) @ scales**2)
        foretold = trust * max(1 - weights @ squares / by_phase, 0)
        return float(max(1 - (foretold / _WELL_FORETOLD) ** 2, 0) * noise)

    def spread(self, runs: Floats, scales: Floats) -> Spread:
        measured = runs.mean(axis=0) / self.expected
        by_code = float(self.leverages @ (self.contrasts @ measured) ** 2)
        noise = max(
            self._noise_variance(measured, scales), _repeat_variance(self.multipliers, runs)
        )
        variance = max(by_code, noise)
        masses = (self.multipliers * self.expected)[self.leverages > 0]
        rates = scales / self.expected
        gap = _typical_gap(rates, rates - self.contrasts @ rates, self.leverages)
        freedom = min(_freedom(masses), max(self.comparisons, 1))
        width = t95(freedom) * math.sqrt(variance)
        if len(scales) >= _FEW_REGIONS:
            fast_side = max(_FAST_SIDE, math.sqrt(noise / variance)) if variance else 1
            return Spread(width, gap, fast_side=fast_side)
        # So few regions are all ordinary slices, and the odd ones are more often slow than fast.
        return Spread(width, gap, min(1.5 * width, _MOST_SLOW_TAIL * self.multipliers @ scales))


def _has_peer_columns(regions: Sequence[Region]) -> bool:
    return all(r.expected and r.leverage is not None for r in regions)


def is_census(regions: Sequence[Region]) -> bool:
    """Whether every region stands only for itself, so that nothing is left to chance."""
    return all(math.isclose(r.multiplier, 1, rel_tol=1e-4) for r in regions)


def why_no_interval(regions: Sequence[Region]) -> str | None:
    """What the regions lack, whatever they measure."""
    if not _has_peer_columns(regions) and any(
        not r.expected or r.deviation is None or r.mismatch is None for r in regions
    ):
        return (
            "the regions have no model of their error, or their file lacks the columns for it; "
            "`phasepoint select` writes them with its default method"
        )
    if is_census(regions):
        return None
    if len(regions) == 1:
        return "one region cannot show how much the slices differ; select more"
    if mixes.has_mixes(regions) and len(regions) < mixes.LEAST_REGIONS:
        return f"{len(regions)} regions are too few to show how much launches differ; select more"
    if _has_peer_columns(regions) and _Peers(regions).comparisons < LEAST_COMPARISONS:
        return (
            f"the {len(regions)} regions are too few to show how much the slices of one phase "
            "differ; select more"
        )
    # Among so few, a single odd region may stand for all of that code, and nothing would show it.
    unseen = max(region.unseen or 0 for region in regions)
    if len(regions) < _FEW_REGIONS and unseen > MOST_UNSEEN:
        return f"{unseen:.0%} of the run is code unlike all {len(regions)} regions; select more"
    return None


def spread(
    regions: Sequence[Region], runs: Floats, scales: Floats, as_piloted: Floats | None
) -> Spread:
    """Around the total of `runs`, which have a column for each region.

    `runs` are free of drift, and may be differences, whose magnitudes are `scales`.
    `as_piloted` are the regions' measurements in the pilot's own metric, if that is at stake.
    """
    if mixes.has_mixes(regions):
        return Spread(mixes.half_width(regions, runs.mean(axis=0)), 0)
    if _has_peer_columns(regions):
        return _Peers(regions).spread(runs, scales)
    return _Twins(regions).spread(runs, scales, as_piloted)
