"""Choose the launches that say most about the run for what they and their warm-up cost.

A launch's time on the machine under study is taken as its forecast times 1 + a + b + noise, where
a is its kernel's and b its kind's. What is left unknown of the total then has a closed form.
"""

from typing import NamedTuple

import numpy as np

from phasepoint.select.neighbours.kinds import KERNEL_SPREAD, KIND_SPREAD, PERIODS, Kinds
from phasepoint.select.partition import Floats, Integers
from phasepoint.support.jit import njit

MOST_LAUNCHES = 1200
_FIRST_OFFERS, _LATER_OFFERS = 20_000, 600
_ROUNDS, _EFFORT = 100, 15_000
"""Many launches make a round slow, and leave it little to gain."""
_LONGEST_STEP = 48
_AS_GOOD = 0.9
"""A stretch worth this much of the best will do, which saves most of the search."""


class _Run(NamedTuple):
    kinds: Integers
    precisions: Floats
    costs: Floats
    """Starts with the warm-up of launch 0, so launch i needs the entries i to i + `warmup`."""
    kernels: Integers
    shares: Floats
    drifts: Floats
    warmup: int
    kernel_variance: float
    kind_variance: float


class Cover(NamedTuple):
    launches: Integers
    variance: float
    cost: float


@njit(cache=True, inline="always", error_model="numpy")
def _unknown(run: _Run, sums: Floats, kernel: int) -> float:
    return float(
        run.kind_variance * sums[kernel, 0]
        + sums[kernel, 1] ** 2 / (1 / run.kernel_variance + sums[kernel, 2] / run.kind_variance)
    )


@njit(cache=True, inline="always", error_model="numpy")
def _observe(run: _Run, seen: Floats, sums: Floats, launch: int, sign: float) -> float:
    """Add a launch to what is seen of its kind, or take it away. Returns the fall in variance."""
    kind = run.kinds[launch]
    kernel, share = run.kernels[kind], run.shares[kind]
    before, doubt = _unknown(run, sums, kernel), 1 / (1 + run.kind_variance * seen[kind, PERIODS])
    period, drift = launch * PERIODS // len(run.kinds), run.drifts[kind]
    old = seen[kind, period]
    new = seen[kind, period] = old + sign * run.precisions[launch]
    seen[kind, PERIODS] += new / (1 + drift * new) - old / (1 + drift * old)
    learnt = doubt - 1 / (1 + run.kind_variance * seen[kind, PERIODS])
    sums[kernel, 0] -= learnt * share**2
    sums[kernel, 1] -= learnt * share
    sums[kernel, 2] += learnt
    return float(before - _unknown(run, sums, kernel))


@njit(cache=True, error_model="numpy")
def _fill(
    run: _Run, kept: Integers, offers: Integers, budget: float, enough: float
) -> tuple[Integers, float, float]:
    """To `kept`, keep adding the stretch that removes most variance for its cost."""
    count, warmup = len(run.kinds), run.warmup
    taken, paid = np.zeros(count, np.bool_), np.zeros(count + warmup, np.bool_)
    # The precision of what is seen of each kind: in each period, and then in all of them.
    seen = np.zeros((len(run.shares), PERIODS + 1))
    sums = np.zeros((run.kernels.max() + 1, 3))
    for kind in range(len(run.shares)):
        sums[run.kernels[kind], 0] += run.shares[kind] ** 2
        sums[run.kernels[kind], 1] += run.shares[kind]
    variance, cost = 0.0, 0.0
    for kernel in range(len(sums)):
        variance += _unknown(run, sums, kernel)
    chosen, size = np.empty(MOST_LAUNCHES, np.int64), 0
    # A stretch only loses worth as others are taken, unless it lies beside one of them.
    starts = np.concatenate((offers, np.empty(3 * MOST_LAUNCHES, np.int64)))
    worths, offered = np.full(len(starts), np.inf), len(offers)
    adding = kept
    while True:
        for launch in adding:
            if not taken[launch]:
                taken[launch], chosen[size] = True, launch
                size += 1
                variance -= _observe(run, seen, sums, launch, 1.0)
                for at in range(launch, launch + warmup + 1):
                    cost += 0.0 if paid[at] else run.costs[at]
                    paid[at] = True
        if variance <= enough:
            break
        offered = len(offers)
        for launch in chosen[:size]:
            if launch + 1 < count and not taken[launch + 1]:
                starts[offered] = launch + 1
                offered += 1
            if launch and not taken[launch - 1]:
                starts[offered], starts[offered + 1] = launch - 1, max(launch - warmup // 2 - 1, 0)
                offered += 2
        worths[len(offers) : offered] = np.inf
        best, first, end = 0.0, 0, 0
        for offer in range(offered - 1, -1, -1):
            if _AS_GOOD * worths[offer] <= best:
                continue
            start, gain, price, worths[offer] = starts[offer], 0.0, 0.0, 0.0
            for at in range(start, start + warmup):
                price += 0.0 if paid[at] else run.costs[at]
            stop = reach = start
            while stop < min(start + min(_LONGEST_STEP, MOST_LAUNCHES - size), count):
                price += 0.0 if paid[stop + warmup] else run.costs[stop + warmup]
                if cost + price > budget:
                    break
                gain += 0.0 if taken[stop] else _observe(run, seen, sums, stop, 1.0)
                stop += 1
                worth = gain / (price + 1e-9 * budget)
                if worth > worths[offer]:
                    worths[offer], reach = worth, stop
            if worths[offer] > best:
                best, first, end = worths[offer], start, reach
            for launch in range(start, stop):
                if not taken[launch]:
                    _observe(run, seen, sums, launch, -1.0)
        if not best:
            break
        adding = np.arange(first, end)
    return np.sort(chosen[:size]), variance, cost


def _thinned(launches: Integers, random: np.random.Generator) -> Integers:
    """Without one or two of their stretches, or without an end of each of those."""
    stretches = np.split(launches, np.flatnonzero(np.diff(launches) > 1) + 1)
    for which in random.integers(len(stretches), size=random.integers(1, 3)):
        cut = int(random.integers(len(stretches[which]) + 1))
        stretches[which] = stretches[which][(slice(0), slice(cut), slice(cut, None))[cut % 3]]
    return np.concatenate(stretches)


class Search:
    def __init__(self, kinds: Kinds, warmup: int, seed: int) -> None:
        # A launch that was quick in the pilot by chance will not be so again.
        costs = np.maximum(kinds.pilot, kinds.usual)
        # A window or a trace may begin after the run does, so its first launches need warming too.
        costs = np.r_[np.full(warmup, costs.mean()), costs]
        by_kind = kinds.kernels, kinds.shares, kinds.drifts
        self._run = _Run(
            kinds.of_launch,
            1 / kinds.noise,
            costs,
            *by_kind,
            warmup,
            KERNEL_SPREAD**2,
            KIND_SPREAD**2,
        )
        self._random = np.random.default_rng(seed)
        # By the root of a kind's share, so that rare kinds are on offer too.
        chances = (np.sqrt(kinds.shares) / np.bincount(kinds.of_launch))[kinds.of_launch]
        around = self._random.choice(len(chances), _FIRST_OFFERS, p=chances / chances.sum())
        before = self._random.geometric(1 / (1 + warmup / 4), len(around)) - 1
        self._offers = np.unique(np.maximum(around - before, 0))

    def first(self, budget: float, enough: float = 0.0) -> Cover:
        """Within a share `budget` of the run, stopping once the variance is down to `enough`."""
        return Cover(*_fill(self._run, self._offers[:0], self._offers, budget, enough))

    def improve(self, cover: Cover, budget: float) -> Cover:
        for _ in range(min(_ROUNDS, _EFFORT // len(cover.launches))):
            kept = _thinned(cover.launches, self._random)
            offers = self._random.choice(self._offers, _LATER_OFFERS)
            other = Cover(*_fill(self._run, kept, offers, budget, 0.0))
            cover = other if other.variance < cover.variance else cover
        return cover
