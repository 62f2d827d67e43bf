"""A study's regions: one ranking of the slices, of which any number of the first will do.

A slice's cost is taken to be a sum over kinds of event, such as instructions and misses. Each kind
has an unknown price, which varies smoothly with the code. The next slice in the ranking is the one
that takes most off the expected squared error for what it costs to simulate, as in the sequential
Bayesian quadrature of Huszár and Duvenaud (2012).
"""

from dataclasses import dataclass

import numpy as np

from phasepoint.select.draw import meet_instructions
from phasepoint.select.exchange import DenseError, fit_multipliers
from phasepoint.select.model import FACTOR_SPREAD
from phasepoint.select.partition import Floats, Integers
from phasepoint.select.sample import PeerModel
from phasepoint.select.terrain import SCATTER, Terrain

MOST_OFFERS = 2000
MOST_PEERS = 24
LUCK = 0.3
"""Each slice's gain is lowered by up to this share, so that other seeds give other regions."""
FEE = 1.0
"""What a job costs besides its slice, in mean slices."""
_HEAVY_TAILS = 1.7
"""A few odd slices hold much of the variance, and most selections meet none of them."""
_KNOWN_TOTAL = 1e3


@dataclass(frozen=True)
class Choice:
    """The regions, in run order."""

    slices: Integers
    multipliers: Floats
    errors: PeerModel


def _offer(sizes: Floats, random: np.random.Generator) -> tuple[Integers, Floats]:
    """The slices that may be ranked, and how many each stands for in a longer run.

    This is the priority sampling of Duffield, Lund and Thorup (2007).
    """
    priorities = sizes / (1 - random.random(len(sizes)))
    order = np.argsort(-priorities)[: np.count_nonzero(sizes)]
    threshold = priorities[order[MOST_OFFERS]] if len(order) > MOST_OFFERS else 0
    return order[:MOST_OFFERS], np.maximum(threshold / sizes[order[:MOST_OFFERS]], 1)


class Ranking:
    """The first `most` slices, which do not depend on `most`."""

    def __init__(self, terrain: Terrain, costs: Floats, most: int, seed: int) -> None:
        self._terrain, random = terrain, np.random.default_rng(seed)
        self._offers, self._counts = _offer(terrain.sizes, random)
        self._with_total = terrain.with_run(self._offers)
        prices = costs[self._offers] + FEE * costs.mean()
        self._places, variances = self._rank((1 - LUCK * random.random(len(prices))) / prices, most)
        self.slices: Integers = self._offers[self._places]
        self.deviations: Floats = FACTOR_SPREAD * np.sqrt(variances.clip(0))
        """The relative error to expect of the first one, the first two and so on."""

    def _rank(self, worth: Floats, most: int) -> tuple[Integers, Floats]:
        """A Cholesky factor grows by a row for each, and tells what the others would still add."""
        terrain, offers = self._terrain, self._offers
        left = np.flatnonzero(terrain.eligible[offers])
        count = min(most, len(left))
        places, variances = np.zeros(count, dtype=np.int64), np.zeros(count)
        factor = np.zeros((count, len(offers)))
        novelty, shortfall = terrain.variances(offers), self._with_total.copy()
        for rank in range(count):
            # A slice that would need a negative multiplier comes last.
            gains = shortfall[left] * np.abs(shortfall[left]) / novelty[left] * worth[left]
            places[rank] = best = left[gains.argmax()]
            left, root = left[left != best], np.sqrt(novelty[best])
            row = terrain.covariances(offers[[best]], offers)[0]
            factor[rank] = (row - factor[:rank, best] @ factor[:rank]) / root
            shortfall -= factor[rank] * shortfall[best] / root
            novelty -= factor[rank] ** 2
            variances[rank] = self._counts @ shortfall
        return places, variances

    def first(self, count: int) -> Choice:
        terrain, places = self._terrain, self._places[np.argsort(self.slices[:count])]
        slices = self._offers[places]
        with_offers, work = terrain.covariances(slices, self._offers), terrain.work[slices]
        among, multipliers = with_offers[:, places], np.ones(len(slices))
        if len(slices) < np.count_nonzero(terrain.work):
            with_total = self._with_total[places] + _KNOWN_TOTAL * work
            error = DenseError(among + _KNOWN_TOTAL * np.outer(work, work), with_total, 0)
            multipliers = fit_multipliers(error)
            multipliers = meet_instructions(multipliers, work, multipliers > 1)
        shortfall = self._with_total - multipliers @ with_offers
        variance = max(
            self._counts @ shortfall - multipliers @ shortfall[places],
            SCATTER * (multipliers * (multipliers - 1)) @ terrain.sizes[slices] ** 2,
        )
        return Choice(
            slices,
            multipliers,
            self._describe(slices, multipliers, among, _HEAVY_TAILS * float(variance)),
        )

    def _describe(
        self, slices: Integers, multipliers: Floats, among: Floats, variance: float
    ) -> PeerModel:
        """The misses of forecasts from the other regions will show the scale of that variance."""
        expected = self._terrain.expected[slices]
        rates = among / np.outer(expected, expected) + _KNOWN_TOTAL
        telling = np.abs(np.linalg.inv(rates)) - np.diag(np.full(len(slices), np.inf))
        masses = (multipliers - 1) * self._terrain.sizes[slices]
        peers: list[dict[int, float]] = [{} for _ in slices]
        leverages = np.zeros(len(slices))
        for region in range(len(slices) if len(slices) > 1 else 0):
            others = np.argsort(-telling[region])[: min(MOST_PEERS, len(slices) - 1)]
            group = np.r_[region, others]
            precision = np.linalg.inv(rates[np.ix_(group, group)])[0]
            weights = precision[1:] / precision[1:].sum()
            peers[region] = dict(zip(others.tolist(), weights.tolist(), strict=True))
            leverages[region] = variance * precision[0] * masses[region] / (masses.sum() or 1)
        return PeerModel(expected, peers, leverages, 0.0)
