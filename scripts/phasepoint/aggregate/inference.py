"""For each launch that was not counted, the counted launch whose vector it takes.

That is one of the same kernel, from the nearest burst, and with the same shape and neighbours if
any has them. Where the burst has several, slower launches take those with more instructions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.markers import ranks_among_equals

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Launches:
    """Those of one process, in order."""

    kernels: Ints
    warps: Ints
    gpu_ns: Ints
    """Counting slows a launch, so this says nothing of one that was counted."""
    instructions: Floats
    """0 for one that was not counted."""

    @property
    def shapes(self) -> Ints:
        """Sizes within a factor of √2 are one shape, as in native/cupti/schedule.h."""
        return (2 * np.log2(np.maximum(self.warps, 1))).astype(np.int64)


def _joined(one: Ints, other: Ints) -> Ints:
    return np.asarray(pd.factorize(one * (other.max() + 1) + other)[0])


def _likenesses(launches: Launches) -> Iterator[Ints]:
    """Ways to group the launches, the finest first."""
    shaped = _joined(launches.kernels, launches.shapes)
    yield _joined(_joined(shaped, np.roll(launches.kernels, 1)), np.roll(launches.kernels, -1))
    yield shaped
    yield launches.kernels


def _nearest(groups: Ints, counted: Ints, wanting: Ints) -> Ints:
    """For each of `wanting`, the place in `counted` of the nearest in its group. There is one."""
    keys = groups * 2 * len(groups) + np.arange(len(groups))
    order = np.argsort(keys[counted])
    known, wanted = keys[counted][order], keys[wanting]
    after = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    before = (after - 1).clip(min=0)
    return order[np.where(abs(known[before] - wanted) <= abs(known[after] - wanted), before, after)]


def _by_rank(launches: Launches, groups: Ints, counted: Ints, wanting: Ints) -> Ints:
    bursts = np.cumsum(np.diff(counted, prepend=counted[0]) > 1, dtype=np.int64)
    offered = _joined(groups[counted], bursts)
    cells = offered[_nearest(groups, counted, wanting)]
    donors = counted[
        np.lexsort((launches.instructions[counted] / launches.warps[counted], offered))
    ]
    order = np.lexsort((launches.gpu_ns[wanting] / launches.warps[wanting], cells))
    offers, wants = np.bincount(offered), np.bincount(cells)
    cells = cells[order]
    within = ((ranks_among_equals(cells) + 0.5) * offers[cells] / wants[cells]).astype(np.int64)
    chosen = np.empty_like(wanting)
    chosen[order] = donors[(np.cumsum(offers) - offers)[cells] + within]
    return chosen


def find_donors(launches: Launches) -> Ints:
    """A counted launch is its own. -1 where no launch of the kernel was counted."""
    counted = np.flatnonzero(launches.instructions)
    donors = np.full(len(launches.kernels), -1)
    donors[counted] = counted
    for groups in _likenesses(launches) if len(counted) else ():
        has_donor = np.bincount(groups[counted], minlength=groups.max() + 1) > 0
        if len(wanting := np.flatnonzero((donors < 0) & has_donor[groups])):
            donors[wanting] = _by_rank(launches, groups, counted, wanting)
    return donors
