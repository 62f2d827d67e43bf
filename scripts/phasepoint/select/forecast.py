"""What each slice is expected to measure in a run that has not been made yet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.select.partition import Floats, Integers, partition, sum_by

ASSUMED_NOISE = 0.1
"""How much like slices differ (a relative standard deviation), where no pilot shows it."""
LEAST_NOISE = 0.002
SLICES_PER_CELL = 16
CELL_RADIUS = 0.15
BORROWED_SLICES = 16
"""A small group's variance is pulled towards its parent's, as if by this many more members."""
STALL_QUANTILE = 0.98
UNKNOWN_PERSISTENCE = 0.5
"""The share of a slice's difference from its cell that is taken to recur, given one pilot."""
VARIANCE_POWER = 1.5
"""Variance grows as this power of the mean: 1 for independent delays, 2 for changes of speed."""


@dataclass(frozen=True)
class Forecast:
    """An entry for each slice, in shares of the run's total."""

    usual: Floats
    """What slices like this one measure."""
    lasting: Floats
    """How far this one is expected to differ from them in every run."""
    noise: Floats
    """The variance that is left."""

    @property
    def expected(self) -> Floats:
        return self.usual + self.lasting


def forecast_from_length(shares: Floats, per_slice: float, weights: Floats) -> Forecast:
    """Without a pilot, a share of the run is a cost `per_slice`, and the rest per instruction."""
    usual = per_slice * weights / weights.sum() + (1 - per_slice) * shares.mean(axis=1)
    return Forecast(usual, np.zeros(len(usual)), (ASSUMED_NOISE * usual) ** 2)


def _divide(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > 0)


def _cell_variances(cells: Integers, markers: Integers, means: Floats, squares: Floats) -> Floats:
    """Each cell's variance, steadied by its marker's, which is steadied by the whole run's."""
    freedom = (np.bincount(cells) - 1.0) * (means > 0)
    squares = sum_by(cells, squares)
    if not freedom.any():
        return (ASSUMED_NOISE * means) ** 2
    marker = np.empty(len(means), dtype=np.int64)
    marker[cells] = markers
    scatter = sum_by(marker, _divide(squares, means ** (VARIANCE_POWER - 1)))
    mass = sum_by(marker, freedom * means)
    evidence = sum_by(marker, freedom)
    relative = evidence * _divide(scatter, mass) + BORROWED_SLICES * scatter.sum() / mass.sum()
    relative /= evidence + BORROWED_SLICES
    borrowed = BORROWED_SLICES * relative[marker] * means**VARIANCE_POWER
    return np.asarray((squares + borrowed) / (freedom + BORROWED_SLICES))


def _without_stalls(squares: Floats, usual: Floats, markers: Integers) -> Floats:
    """Cut each marker's few largest relative residuals down to the size of the next."""
    scale = usual**2
    by_marker = pd.Series(_divide(squares, scale)).groupby(markers)
    limits = by_marker.transform("quantile", STALL_QUANTILE).to_numpy(dtype=np.float64)
    return np.minimum(squares, limits * scale)


def forecast_from_pilots(
    pilots: Floats, points: NDArray[np.float32], markers: Integers, weights: Floats
) -> Forecast:
    """Average over cells of like slices, so that one run's accidents do not steer selection."""
    runs = pilots / (pilots * weights).sum(axis=1, keepdims=True)
    mean = runs.mean(axis=0)
    cells = partition(points, len(mean) // SLICES_PER_CELL, radius=CELL_RADIUS)
    cell_means = sum_by(cells, mean * weights) / sum_by(cells, weights)
    usual = cell_means[cells]
    squares = (mean - usual) ** 2
    ordinary = _without_stalls(squares, usual, markers)
    # A stall says nothing of the slice that it hit: next time any may be hit, long ones more often.
    stalls = ((squares - ordinary) * weights).sum() * usual
    variance = _cell_variances(cells, markers, cell_means, ordinary)[cells] + stalls
    if len(runs) == 1:
        persistence = np.full(len(mean), UNKNOWN_PERSISTENCE)
    else:
        # What the pilots disagree on is noise; the rest of a slice's difference will recur.
        chance = sum_by(markers, runs.var(axis=0, ddof=1)) / len(runs)
        persistence = 1 - _divide(chance, sum_by(markers, variance)).clip(max=1)[markers]
    noise = (1 - persistence) * variance * len(runs) + (LEAST_NOISE * usual) ** 2
    return Forecast(usual * weights, persistence * (mean - usual) * weights, noise * weights**2)
