"""Thin a long run to a weighted sample of its slices, from which the regions are then chosen.

This is Neyman's two-phase sampling. The weights keep the total of each marker and length exact.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from phasepoint.select.partition import Floats, Integers, sum_by
from phasepoint.select.profile import Profile

KEPT_SLICES = 2**16
"""About as many are kept, of a run that has over twice as many."""
BLOCK = 128
"""Most are kept with their neighbours, so that a region may have several."""
_LEAST_OF_A_KIND = 8
_BY_SIZE = 0.25
"""This many more are kept by their size, so that no long slice is missed."""


@dataclass(frozen=True)
class Thinned:
    slices: Integers
    """Numbered from the start of the window."""
    weights: Floats
    """How many slices each stands for, itself included."""
    kinds: Integers | None = None
    """For each of the profile's candidates, its marker and rough length. None if all are kept."""
    kept: Integers | None = None
    """The places of `slices` among those."""

    @cached_property
    def _likest(self) -> Integers:
        """For each candidate, the last kept one of its kind, or else the first."""
        assert self.kinds is not None and self.kept is not None
        places = np.full(len(self.kinds), -1)
        places[self.kept] = np.arange(len(self.kept))
        order = np.argsort(self.kinds.astype(np.min_scalar_type(self.kinds.max())), kind="stable")
        in_order = places[order]
        last = np.maximum.accumulate(np.where(in_order < 0, 0, np.arange(len(order))))
        places[order] = in_order[last]
        own = self.kinds[self.kept]
        astray = (places < 0) | (own[places] != self.kinds)
        places[astray] = np.unique(own, return_index=True)[1][self.kinds[astray]]
        return places

    def spread(self, labels: Integers) -> Integers:
        """From a label for each kept slice to one for each candidate."""
        return labels if self.kinds is None else labels[self._likest]


def _sizes(profile: Profile) -> tuple[Floats, Floats]:
    """Each candidate's share of the run: by the best guide, and the largest by any."""
    shares = [row[profile.candidates] / row.sum() for row in profile.instructions if row.any()]
    if profile.pilots is not None:
        mean = profile.pilots.mean(axis=0)[profile.candidates]
        shares.append(mean / mean.sum())
    best = sum(shares[1:], shares[0]) / len(shares) if profile.pilots is None else shares[-1]
    return best + 1e-6 / len(best), np.maximum.reduce(shares)


def thin(profile: Profile, most: int = KEPT_SLICES) -> Thinned:
    count = len(profile.candidates)
    if count <= 2 * most:
        return Thinned(profile.candidates, np.ones(count))
    sizes, chances = _sizes(profile)
    chances *= _BY_SIZE * most
    keys = profile.marker_ids[profile.candidates] * 1024 - np.frexp(sizes)[1]
    kinds = pd.factorize(2 * keys + (chances >= 1))[0]
    chances = np.maximum(chances, (_LEAST_OF_A_KIND / np.bincount(kinds))[kinds]).clip(max=1)

    random = np.random.default_rng(0)
    taken = random.random(count) < chances
    # One block from each stretch of the run, at a place of its own, so that no period misleads.
    edges = np.linspace(0, count, most // BLOCK + 1).astype(np.int64)
    lengths = np.diff(edges)[:, None]
    taken[edges[:-1, None] + (random.integers(lengths) + np.arange(BLOCK)) % lengths] = True
    for kind in np.flatnonzero(np.bincount(kinds[taken], minlength=kinds.max() + 1) == 0):
        taken[np.argmax(kinds == kind)] = True

    kept = np.flatnonzero(taken)
    weights = 1 / (1 - (1 - most / count) * (1 - chances[kept]))
    weights *= (sum_by(kinds, sizes) / sum_by(kinds[kept], weights * sizes[kept]))[kinds[kept]]
    return Thinned(profile.candidates[kept], weights, kinds, kept)
