"""Give the chosen launches their multipliers, and join neighbours that can share one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dger

from phasepoint.select.neighbours.kinds import KERNEL_SPREAD, KIND_SPREAD, PERIODS, Kinds
from phasepoint.select.partition import Floats, Integers

_PILOT_TOTAL, _USUAL_TOTAL, _OTHER_TOTAL = 30.0, 1.0, 1.0
"""What missing each known total counts for, beside the spreads of kernels and kinds."""
_BY_PLACE = KERNEL_SPREAD / 2
_SIMPLER = 1.03
"""Fewer regions are worth this much more variance."""


@dataclass(frozen=True)
class Weighed:
    """The regions, in the run's order. `ends` are not included."""

    starts: Integers
    ends: Integers
    multipliers: Floats


def _quadratic(
    kinds: Kinds, launches: Integers, totals: Sequence[Floats]
) -> tuple[Floats, Floats, float]:
    """A, b and c of the variance w·A·w − 2 b·w + c, where w is each launch's weight."""
    own, forecast, noise = (
        kinds.of_launch[launches],
        kinds.forecast[launches],
        kinds.noise[launches],
    )
    cells = own * PERIODS + launches * PERIODS // len(kinds.pilot)
    matrix = np.diag(noise) + kinds.drifts[own] * (cells[:, None] == cells)
    # A launch that is measured needs no forecast.
    vector, constant = matrix @ forecast, float(forecast @ matrix @ forecast)
    for of_kind, spread in (
        (kinds.kernels, KERNEL_SPREAD),
        (np.arange(len(kinds.shares)), KIND_SPREAD),
        # Short kernels wait for latency and long ones for bandwidth, so length matters too.
        (kinds.octaves, KIND_SPREAD),
    ):
        labels, shares = of_kind[own], np.bincount(of_kind, kinds.shares)
        matrix += spread**2 * (labels[:, None] == labels)
        vector += spread**2 * shares[labels]
        constant += spread**2 * float(shares @ shares)
    # What made a launch slow in the pilot may recur or not, so the totals are met either way.
    kernels, rates = kinds.kernels[own], kinds.of_place[launches] / forecast
    shares = np.bincount(kinds.kernels[kinds.of_launch], kinds.of_place)
    matrix += _BY_PLACE**2 * np.outer(rates, rates) * (kernels[:, None] == kernels)
    vector += _BY_PLACE**2 * rates * shares[kernels]
    constant += _BY_PLACE**2 * float(shares @ shares)
    known = [
        (kinds.calm, _PILOT_TOTAL),
        *((m, _USUAL_TOTAL) for m in (kinds.usual, kinds.of_place)),
    ]
    for values, weight in [*known, *((values, _OTHER_TOTAL) for values in totals)]:
        rates = values[launches] / values.sum() / forecast
        matrix += weight**2 * np.outer(rates, rates)
        vector += weight**2 * rates
        constant += weight**2
    return matrix, vector, constant


def weigh(
    kinds: Kinds, launches: Integers, most: int, longest: int, totals: Sequence[Floats]
) -> Weighed:
    """Start with a region for each launch, then drop or join whichever costs least accuracy.

    Each step is one more linear constraint on the best multipliers, as in Hassibi and Stork's
    Optimal Brain Surgeon. `totals` are other amounts, by launch, whose sums should be met too.
    """
    matrix, vector, constant = _quadratic(kinds, launches, totals)
    forecast = kinds.forecast[launches]
    weights = np.linalg.solve(matrix, vector)
    variance = constant - vector @ weights
    multipliers = weights / forecast
    inverse = np.asfortranarray(np.linalg.inv(matrix) / np.outer(forecast, forecast))
    heads, ends = np.arange(len(launches)), launches + 1
    allowed = None
    while len(heads) > 1:
        own, diagonal = multipliers[heads], inverse[heads, heads]
        dropping = own**2 / diagonal
        joining = np.diff(own) ** 2 / (
            diagonal[1:] + diagonal[:-1] - 2 * inverse[heads[1:], heads[:-1]]
        )
        joining[ends[heads[:-1]] != launches[heads[1:]]] = np.inf
        joining[ends[heads[1:]] - launches[heads[:-1]] > longest] = np.inf
        if own.min() <= 0:
            at, joins = int(np.argmin(own / np.sqrt(diagonal))), False
        else:
            allowed = allowed or _SIMPLER * variance
            joins = joining.min() < dropping.min()
            at = int(np.argmin(joining)) + 1 if joins else int(np.argmin(dropping))
            if len(heads) <= most and variance + min(joining.min(), dropping.min()) > allowed:
                break
        lost, before = heads[at], heads[at - 1]
        column = inverse[:, lost] - joins * inverse[:, before]
        gap, scale = (v[lost] - joins * v[before] for v in (multipliers, column))
        multipliers -= column * gap / scale
        variance += gap**2 / scale
        inverse = dger(-1 / scale, column, column, a=inverse, overwrite_a=True)
        if joins:
            ends[before] = ends[lost]
        heads = np.delete(heads, at)
    return Weighed(launches[heads], ends[heads], multipliers[heads])
