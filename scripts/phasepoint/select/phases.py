"""Phases: kinds of code so unlike the rest of the run that nothing else may stand for them."""

import numpy as np
from scipy.spatial.distance import cdist

from phasepoint.select.partition import Floats, Integers

DISTINCT = 1.0
"""The distance between two slices that have half of their code in common."""
NOTABLE_SHARE = 0.002
_LEAST_DISTANCE, _LEAST_SHARE, _LEAST_PURITY = 0.3, 0.0005, 0.7
_MOST_WITH_MINOR = 8
"""A real program has dozens of small, tight clusters, which would use up its regions."""


class Phases:
    """Each phase has a leading atom, and every other atom belongs to the nearest leader."""

    def __init__(self, signatures: Floats, shares: Floats) -> None:
        self.distances: Floats = cdist(signatures, signatures)
        self._shares = shares
        self._leaders: list[int] = []
        self._add_major()
        self.major = len(self._leaders)
        self._add_minor()

    def _add_major(self) -> None:
        close, left = self.distances < DISTINCT / 2, np.ones(len(self._shares), dtype=bool)
        while left.any():
            # The densest code leads, so that slices which straddle two phases do not.
            around = (close @ (self._shares * left)) * left
            leader = int(around.argmax())
            if self._leaders and around[leader] < NOTABLE_SHARE:
                break
            self._leaders.append(leader)
            left &= self.distances[leader] >= DISTINCT

    def _add_minor(self) -> None:
        """A smaller or less distinct phase counts if a clear gap lies around it."""
        while len(self._leaders) < _MOST_WITH_MINOR:
            reach = self.distances[self._leaders].min(axis=0)[:, None]
            core, ring = ((self.distances < part * reach) @ self._shares for part in (0.25, 0.75))
            core *= (reach[:, 0] >= _LEAST_DISTANCE) & (core >= _LEAST_PURITY * ring)
            if core.max() < _LEAST_SHARE:
                break
            self._leaders.append(int(core.argmax()))

    def labels(self, regions: int) -> Integers:
        """For each atom, its phase. Minor phases leave about half of the regions to the rest."""
        leaders = self._leaders[: max(self.major, regions // 2 + 1)]
        return np.asarray(self.distances[leaders].argmin(axis=0))

    def fences(self, regions: int) -> Integers:
        """`labels`, or the same for all if the regions are too few for every phase to have one."""
        return self.labels(regions) * (self.major <= regions)

    def islands(self, labels: Integers) -> Integers:
        """The phases that blend into no other, whose share of the run is therefore certain."""
        blending = ((self.distances < _LEAST_DISTANCE) & (labels[:, None] != labels)).any(axis=1)
        return np.setdiff1d(labels, labels[blending])
