"""Swap regions for better stretches one at a time, as in Fedorov's exchange for experiments."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from phasepoint.select.partition import Floats, Integers
from phasepoint.select.stretches import Stretches

_ROUNDS = 8
_MOST_SWAPS = 1000
_PRICE_RESPONSE = 0.12
"""How fast the price follows the cost. Above about 0.3 it overshoots and never settles."""


class SquaredError(Protocol):
    """For multipliers m it is `unexplained` − 2 m·`with_total` + m·C m."""

    @property
    def unexplained(self) -> float: ...
    @property
    def with_total(self) -> Floats: ...
    @property
    def variances(self) -> Floats:
        """The diagonal of C."""

    def covariances(self, one: int) -> Floats:
        """A row of C."""


@dataclass(frozen=True)
class DenseError:
    """A `SquaredError`, for slices few enough that all their covariances can be held."""

    among: Floats
    with_total: Floats
    unexplained: float

    @property
    def variances(self) -> Floats:
        return np.diag(self.among)

    def covariances(self, one: int) -> Floats:
        return np.asarray(self.among[one])


class _Fit:
    """The best multipliers for the stretches in some places, and what any other would add.

    Emptying or filling a place changes the inverse of their covariance by one outer product.
    """

    def __init__(self, error: SquaredError, places: int) -> None:
        self._error = error
        self.chosen = np.zeros(places, dtype=np.int64)
        self._rows = np.zeros((places, len(error.variances)))
        self._inverse = np.zeros((places, places))
        self.squared_error = error.unexplained
        # Of each stretch's variance, and its covariance with the total, what the chosen leave.
        self.novelty = error.variances.copy()
        self.shortfall = error.with_total.copy()

    def _update(self, direction: Floats, residual: Floats, shortfall: float, weight: float) -> None:
        self._inverse += weight * np.outer(direction, direction)
        self.novelty -= weight * residual**2
        self.shortfall -= weight * shortfall * residual
        self.squared_error -= weight * shortfall**2

    def fill(self, place: int, stretch: int) -> None:
        self.chosen[place], self._rows[place] = stretch, self._error.covariances(stretch)
        direction = -self._inverse @ self._rows[:, stretch]
        direction[place] = 1
        residual = direction @ self._rows
        self._update(direction, residual, self.shortfall[stretch], 1 / residual[stretch])

    def empty(self, place: int) -> None:
        direction = self._inverse[place].copy()
        multiplier = direction @ self._error.with_total[self.chosen]
        self._update(direction, direction @ self._rows, multiplier, -1 / direction[place])
        self._inverse[place] = self._inverse[:, place] = 0


def exchange(
    error: SquaredError,
    stretches: Stretches,
    costs: Floats,
    regions: int,
    least_price: float,
    budget: float,
    phases: Integers | None = None,
    rounds: int = _ROUNDS,
) -> Integers:
    """The stretches with the least deviation + `least_price` × cost found within `budget`.

    The search starts from the first `regions` stretches, and returns those if it finds no better.
    If `phases` label the stretches, the last of a phase gives way only to another of that phase.
    """
    fit, taken = _Fit(error, regions), np.zeros(len(costs), dtype=np.int64)
    for place in range(regions):
        fit.fill(place, place)
        taken[stretches.overlapping(place)] += 1
    best, least, price = fit.chosen.copy(), np.inf, least_price
    for swap in range(min(rounds * regions, _MOST_SWAPS)):
        place = swap % regions
        taken[stretches.overlapping(choice := fit.chosen[place])] -= 1
        fit.empty(place)
        useful = np.flatnonzero((taken == 0) & (fit.shortfall > 0) & (fit.novelty > 0))
        if phases is not None and (phases[fit.chosen] == phases[choice]).sum() == 1:
            useful = useful[phases[useful] == phases[choice]]
        if len(useful):
            left = fit.squared_error - fit.shortfall[useful] ** 2 / fit.novelty[useful]
            choice = useful[np.argmin(np.sqrt(np.maximum(left, 0)) + price * costs[useful])]
        fit.fill(place, choice)
        taken[stretches.overlapping(choice)] += 1

        # A hard limit would let the first places spend it all; a price shares it out.
        cost = costs[fit.chosen].sum()
        price = max(least_price, price * (cost / budget) ** _PRICE_RESPONSE)
        harm = max(fit.squared_error, 0) ** 0.5 + least_price * cost
        if cost <= budget and harm < least:
            best, least = fit.chosen.copy(), harm
    return best


def fit_multipliers(error: SquaredError) -> Floats:
    """The best for all of `error`'s stretches, each of which stands at least for itself."""
    scale = np.sqrt(error.variances)
    among = np.array([error.covariances(one) for one in range(len(scale))])
    root = cholesky(among / np.outer(scale, scale))
    shortfall = (error.with_total - among.sum(axis=1)) / scale
    return np.asarray(1 + nnls(root, solve_triangular(root, shortfall, trans="T"))[0] / scale)
