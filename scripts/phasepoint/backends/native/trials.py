"""Choose markers from trials: few, cheap to count, and spread so that they leave no long slice."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.survey import Site
from phasepoint.support.errors import InputError

Floats = NDArray[np.float64]

WANTED_SLICES, MOST_SLICES = 4000, 500_000
"""With the first, 50 regions are about a hundredth of the run."""
SHORTEST_SLICE_NS, LONGEST_SLICE_NS = 250e3, 10e6
MOST_MARKERS = 16
COUNT_NS, CONTENDED_COUNT_NS = 10, 50
"""Allowed for each execution of a site, in one thread or in several at once."""
MOST_OVERHEAD = 0.01
STEADY_SHARE, MEDIAN_OF_NORMAL = 0.5, 0.674
FEWEST_RACING_SLICES = 100
RACING_PASSES, MOST_SHARED_PHASE = 6, 0.2
# What these add to the cost of a cut, which is 2 for equal slices of the wanted length.
MARKER_COST, MOST_OVERHEAD_COST = 0.2, 1.0

_RECORD = np.dtype([("site", "<i4"), ("value", "<i8")])
_HEADER_BYTES, _TIME, _DROPPED = 16, -1, -1


@dataclass(frozen=True)
class Trial:
    """Sites are numbered as they were given to the tracer."""

    ns: Floats
    """When the counts were read, from the run's start to its end."""
    growth: dict[int, tuple[NDArray[np.int64], NDArray[np.int64]]]
    """For each site that ran, and not too often: the readings at which it had, and its counts."""

    def total(self, site: int) -> int:
        return int(self.growth[site][1][-1]) if site in self.growth else 0

    def passes(self, site: int, stride: int) -> Floats:
        """About when every `stride`-th execution came."""
        readings, counts = self.growth[site]
        wanted = np.arange(stride, counts[-1] + 1, stride)
        at = np.searchsorted(counts, wanted)
        before = np.append(0, counts)[at]
        start, end = self.ns[readings[at] - 1], self.ns[readings[at]]
        return np.asarray(start + (end - start) * (wanted - before) / (counts[at] - before))

    def burst(self, site: int) -> float:
        """About how many of its executions come at once, by how unevenly its count grows."""
        readings, counts = self.growth[site]
        gaps = np.diff(self.ns).clip(1)
        rates = np.bincount(readings - 1, np.diff(counts, prepend=0), len(gaps)) / gaps
        jumps = np.diff(rates) * np.minimum(gaps[:-1], gaps[1:])
        squares = float(jumps @ jumps)
        if np.mean(rates[readings[0] - 1 : readings[-1]] > 0) > STEADY_SHARE:
            # A busy machine adds a few large jumps, which the median passes over.
            usual = (
                np.median(np.abs(jumps[rates[1:] > 0])) / MEDIAN_OF_NORMAL
                if len(readings) > 1
                else 0
            )
            squares = min(squares, float(len(readings) * usual**2))
        return max(squares / int(counts[-1]), 1)

    def strides(self, site: int, slice_ns: float) -> set[int]:
        """Those that suit its usual rate, its slower stretches and its mean rate."""
        readings, counts = self.growth[site]
        rates = np.diff(counts, prepend=0) / np.diff(self.ns[readings], prepend=self.ns[0])
        usual, mean = np.median(rates), counts[-1] / np.ptp(self.ns)
        least = counts[-1] * slice_ns / np.ptp(self.ns) / 8
        lengths = np.maximum(np.array([usual, usual / 2, usual / 4, mean]) * slice_ns, least)
        return set((2 ** np.log2(lengths.clip(1, 2**30)).round().astype(int)).tolist())


def read_trial(traces: Path) -> Trial:
    files = list(traces.glob("*.trial"))
    records = (
        np.fromfile(files[0], _RECORD, offset=_HEADER_BYTES) if files else np.empty(0, _RECORD)
    )
    sites, values = records["site"], records["value"]
    if not len(records) or sites[-1] != _TIME:
        raise InputError("the trial's counts are cut short.")
    readings = np.cumsum(sites == _TIME)
    order = np.argsort(sites, kind="stable")
    numbers, starts = np.unique(sites[order], return_index=True)
    growth = {
        number: (readings[rows], values[rows])
        for number, rows in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True)
        if number != _TIME and values[rows[-1]] != _DROPPED
    }
    return Trial(values[sites == _TIME].astype(np.float64), growth)


@dataclass(frozen=True)
class _Option:
    site: int
    stride: int
    overhead: float
    """A share of the run's CPU time."""
    races: bool
    """Whether several threads pass it."""


class _Search:
    def __init__(self, trial: Trial, own_ns: Floats) -> None:
        self.trial, self.run_ns = trial, float(np.ptp(trial.ns))
        longest = max(LONGEST_SLICE_NS, self.run_ns / MOST_SLICES)
        self.slice_ns = min(max(self.run_ns / WANTED_SLICES, SHORTEST_SLICE_NS), longest)
        # The program's own markers matter only at the edges of the gaps between them.
        own_ns = np.sort(np.r_[trial.ns[[0, -1]], own_ns])
        self.fixed = own_ns[np.unique(own_ns // (self.slice_ns / 2), return_index=True)[1]]

    def cuts(self, options: Sequence[_Option], others: Floats | None = None) -> Floats:
        passes = (self.trial.passes(option.site, option.stride) for option in options)
        cuts = np.concatenate([self.fixed if others is None else others, *passes])
        return np.sort(cuts, kind="stable")

    def cost(self, options: Sequence[_Option], cuts: Floats) -> float:
        """The length of the slice that a moment lies in, plus the number of slices."""
        lengths = np.diff(cuts) / self.slice_ns
        overhead = sum(option.overhead for option in options) / MOST_OVERHEAD
        if overhead > 1:
            return np.inf
        slices = float((lengths**2 + 1).sum() / lengths.sum())
        return slices + MARKER_COST * len(options) + MOST_OVERHEAD_COST * overhead

    def _cuts_by_chance(self, option: _Option, racing: Floats) -> bool:
        """Sites that threads pass at the same time keep no order, so each needs its own phase."""
        if not option.races or len(racing) == 2:
            return False
        if not len(passes := self.trial.passes(option.site, option.stride)):
            return False
        slices = np.searchsorted(racing, passes)
        return bool(np.mean(np.bincount(slices)[slices] < RACING_PASSES) > MOST_SHARED_PHASE)

    def best_addition(self, chosen: list[_Option], options: Sequence[_Option]) -> list[_Option]:
        cuts, used = self.cuts(chosen), {option.site for option in chosen}
        racing = self.cuts([option for option in chosen if option.races], self.trial.ns[[0, -1]])
        best, least = chosen, self.cost(chosen, cuts)
        for option in options:
            if option.site not in used and not self._cuts_by_chance(option, racing):
                cost = self.cost([*chosen, option], self.cuts([option], cuts))
                if cost < least:
                    best, least = [*chosen, option], cost
        return best

    def choose(self, options: Sequence[_Option]) -> list[_Option]:
        chosen: list[_Option] = []
        while (
            len(chosen) < MOST_MARKERS and (more := self.best_addition(chosen, options)) != chosen
        ):
            chosen = more
        # Later ones may have left an early one less to do, or nothing.
        for early in list(chosen):
            own = [option for option in options if option.site == early.site]
            chosen = self.best_addition([o for o in chosen if o != early], own)
        return chosen


def affordable(trial: Trial, cpu_ns: float, threads: int) -> dict[int, float]:
    """The sites that are cheap enough to count, each with that cost as a share of `cpu_ns`."""
    count_ns = CONTENDED_COUNT_NS if threads > 1 else COUNT_NS
    costs = {number: trial.total(number) * count_ns / cpu_ns for number in trial.growth}
    return {number: cost for number, cost in costs.items() if cost <= MOST_OVERHEAD}


def choose_markers(
    sites: Sequence[Site],
    trial: Trial,
    own_ns: Floats,
    cpu_ns: float,
    threads: int,
    shared: Collection[str],
) -> tuple[list[Site], Floats]:
    """Of `sites`, with strides; and when the run is then cut. `own_ns` is when it was already.

    Several threads run the modules that are `shared`.
    """
    search = _Search(trial, own_ns)
    costs = affordable(trial, cpu_ns, threads)
    # Sites that ran equally often, from the same moment on, are in one loop.
    distinct = {(trial.total(n), trial.growth[n][0][0]): n for n in reversed(costs)}
    options: list[_Option] = []
    for number in sorted(distinct.values()):
        strides, races = trial.strides(number, search.slice_ns), sites[number].module in shared
        if races:
            # The time from one thread's pass to another's is chance. Over many, it evens out.
            apart = RACING_PASSES * threads**0.5
            passes = min(apart * trial.burst(number), trial.total(number) / FEWEST_RACING_SLICES)
            least = 2 ** round(np.log2(max(passes, apart)))
            strides = {max(stride, least) for stride in strides}
        options += [_Option(number, stride, costs[number], races) for stride in sorted(strides)]
    chosen = search.choose(options)
    return [replace(sites[o.site], stride=o.stride) for o in chosen], search.cuts(chosen)
