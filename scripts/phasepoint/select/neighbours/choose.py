"""From launches and their pilot times to regions, with what their interval needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from phasepoint.formats.regions import Region
from phasepoint.select.neighbours.cover import Cover, Search
from phasepoint.select.neighbours.kinds import KERNEL_SPREAD, KIND_SPREAD, Kinds
from phasepoint.select.neighbours.weigh import Weighed, weigh
from phasepoint.select.partition import Floats, Integers
from phasepoint.simulators.warmup import WARMUP_LAUNCHES, with_warmup
from phasepoint.support.errors import InputError

SPEEDUPS = (10_000, 3000, 1000, 300, 100, 30)
"""Without one to meet, the first is taken whose expected errors are within the next two."""
GOOD_ERROR, GOOD_NOISE = 0.007, 0.002
_DEAR, _GOOD_NOISE_IF_DEAR = 300, 0.004
"""From this speed-up down, the next one adds so much to a simulation that more noise will do."""
POOR_ERROR = 0.015
"""To stay within this is worth a speed-up below the last."""
_NO_BETTER = 1.25
"""A lower speed-up must divide the error by more than this."""
_NEGLIGIBLE_ERROR = 0.0003
_MARGIN = 0.985
"""The regions take a little longer in some runs than in the pilot."""


@dataclass(frozen=True)
class Goal:
    regions: int
    speedup: float | None = None
    warmup: int = WARMUP_LAUNCHES
    seed: int = 0
    longest: int = 128
    """The most launches in a region."""


@dataclass(frozen=True)
class Choice:
    regions: list[Region]
    """Numbered by launch, with only the columns that an estimate and its interval need."""
    stretches: int
    net_speedup: float
    """In the pilot."""
    error: float
    """The standard deviation expected on a machine that favours some kernels."""
    noise: float
    """The part of it that is expected on the pilot's own machine too."""
    unseen: float
    """The share of the run in kernels that no region launches."""

    def is_within(self, error: float, noise: float) -> bool:
        return self.error <= max(error, GOOD_ERROR) and self.noise <= max(noise, GOOD_NOISE)


def _region(kinds: Kinds, number: int, rows: slice, multiplier: float, weight: float) -> Region:
    forecast = kinds.forecast[rows]
    present, which = np.unique(kinds.of_launch[rows], return_inverse=True)
    shares = np.bincount(which, forecast) / forecast.sum()
    mix = zip(kinds.kernels[present].tolist(), present.tolist(), shares.tolist(), strict=True)
    return Region(
        number,
        rows.start,
        rows.stop - 1,
        weight=weight,
        multiplier=multiplier,
        expected=float(kinds.total * forecast.sum()),
        deviation=float(math.sqrt(kinds.noise[rows] @ forecast**2) / forecast.sum()),
        mix=tuple(mix),
    )


def _described(kinds: Kinds, weighed: Weighed, warmup: int) -> Choice:
    spans = [slice(*ends) for ends in np.column_stack([weighed.starts, weighed.ends]).tolist()]
    calm, pilot = ([times[rows].sum() for rows in spans] for times in (kinds.calm, kinds.pilot))
    multipliers = weighed.multipliers * kinds.calm.sum() / (weighed.multipliers @ calm)
    weights = multipliers * pilot / (multipliers @ pilot)
    launches = np.r_[tuple(spans)]
    each = np.repeat(multipliers, weighed.ends - weighed.starts)
    forecast = kinds.forecast[launches]
    counted = np.bincount(kinds.of_launch[launches], each * forecast, len(kinds.shares))
    by_kernel = float(np.linalg.norm(np.bincount(kinds.kernels, counted - kinds.shares)))
    by_kind = float(np.linalg.norm(counted - kinds.shares))
    noise = math.sqrt(kinds.noise[launches] @ ((each - 1) * forecast) ** 2)
    regions = [
        replace(_region(kinds, number, *own), mismatch=by_kernel, kind_mismatch=by_kind)
        for number, own in enumerate(
            zip(spans, multipliers.tolist(), weights.tolist(), strict=True)
        )
    ]
    stretches = with_warmup((range(rows.start, rows.stop) for rows in spans), warmup)
    unseen = np.bincount(kinds.kernels, counted)[kinds.kernels] == 0
    return Choice(
        regions,
        len(stretches),
        net_speedup=float(1 / sum(kinds.pilot[s.start : s.stop].sum() for s in stretches)),
        error=math.hypot(KERNEL_SPREAD * by_kernel, KIND_SPREAD * by_kind, noise),
        noise=noise,
        unseen=float(kinds.shares[unseen].sum()),
    )


class _Chooser:
    def __init__(self, kinds: Kinds, goal: Goal, totals: Sequence[Floats]) -> None:
        self._kinds, self._goal, self._totals = kinds, goal, totals
        self._warmup = min(goal.warmup, len(kinds.pilot))
        self._search = Search(kinds, self._warmup, goal.seed)

    def _weighed(self, cover: Cover) -> Choice:
        goal = self._goal
        weighed = weigh(self._kinds, cover.launches, goal.regions, goal.longest, self._totals)
        return _described(self._kinds, weighed, self._warmup)

    def at(self, speedup: float) -> Choice | None:
        """None if no launch is cheap enough."""
        budget, enough = _MARGIN / speedup, _NEGLIGIBLE_ERROR**2
        cover = self._search.first(budget, enough)
        if not len(cover.launches):
            return None
        spent = cover.cost if cover.variance <= enough else budget
        return self._weighed(self._search.improve(cover, spent))

    def by_default(self) -> Choice:
        tried: list[Choice] = []
        for speedup in SPEEDUPS:
            # The first cover is quick, and shows which speed-ups are out of the question.
            if self._search.first(1 / speedup).variance > (2 * POOR_ERROR) ** 2:
                continue
            tried += filter(None, [self.at(speedup)])
            noise = GOOD_NOISE if speedup > _DEAR else _GOOD_NOISE_IF_DEAR
            if tried and tried[-1].is_within(GOOD_ERROR, noise):
                break
        best = min(tried, key=lambda choice: choice.error, default=None)
        if not best or best.error > POOR_ERROR:
            return self._for_a_short_run()
        limits = _NO_BETTER * best.error, _NO_BETTER * best.noise
        return next(choice for choice in tried if choice.is_within(*limits))

    def _for_a_short_run(self) -> Choice:
        budget = _MARGIN / SPEEDUPS[-1]
        while (cover := self._search.first(budget)).variance > POOR_ERROR**2 and budget < 3:
            budget *= 1.25
        return self._weighed(self._search.improve(cover, budget))


def choose(kinds: Kinds, goal: Goal, totals: Sequence[Floats] = ()) -> Choice:
    """`totals` are other amounts, by launch, whose sums the regions should meet too."""
    chooser = _Chooser(kinds, goal, totals)
    # More threads would change the order of sums, and with it the output's last digits.
    with threadpool_limits(1):
        choice = chooser.at(goal.speedup) if goal.speedup else chooser.by_default()
    if not choice:
        raise InputError(
            f"--speedup {goal.speedup:g}: even one launch with its warm-up costs more than that "
            "allows. Ask for less, shorten --warmup, or trace a longer run."
        )
    return choice


def likest_regions(kinds: Kinds, regions: Sequence[Region]) -> Integers:
    """For each launch, the region that stands for most of its kind, or else of its kernel."""
    held = np.zeros((len(kinds.shares), len(regions)))
    for region in regions:
        for _, kind, share in region.mix or ():
            held[kind, region.region] = share * region.weight
    of_kernel = np.zeros((kinds.kernels.max() + 1, len(regions)))
    np.add.at(of_kernel, kinds.kernels, held)
    weights = np.array([region.weight for region in regions])
    labels = (held + 1e-9 * of_kernel[kinds.kernels] + 1e-18 * weights).argmax(axis=1)
    labels = labels[kinds.of_launch]
    for region in regions:
        labels[region.rows] = region.region
    return np.asarray(labels)
