"""Lloyd's k-means with SimPoint's exact results.

Hamerly's bounds spare most distance computations. They are kept with a margin far above rounding
error, so a point is skipped only if comparing it with every centre would change nothing.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from phasepoint.core.simpoint.generator import Generator
from phasepoint.core.simpoint.points import Points, ordered_sum

_MARGIN = 1e-7


@njit(cache=True, nogil=True)
def _assign(
    rows: NDArray[np.float64],
    centres_by_dimension: NDArray[np.float64],
    moves: NDArray[np.float64],
    rivals_moves: NDArray[np.float64],
    labels: NDArray[np.int64],
    leads: NDArray[np.float64],
    squares: NDArray[np.float64],
    scratch: NDArray[np.float64],
) -> None:
    """Label the points whose lead, a bound on how much nearer their own centre is, has run out."""
    dimensions, k = centres_by_dimension.shape
    for point in range(len(rows)):
        leads[point] -= moves[labels[point]] + rivals_moves[labels[point]]
        if leads[point] > 0:
            continue
        for centre in range(k):
            scratch[centre] = 0.0
        # With centres innermost the loop vectorises, and each sum keeps its order.
        for dimension in range(dimensions):
            coordinate = rows[point, dimension]
            for centre in range(k):
                difference = coordinate - centres_by_dimension[dimension, centre]
                scratch[centre] += difference * difference
        best = second = np.inf
        label = 0
        for centre in range(k):
            square = scratch[centre]
            if square < second:
                if square < best:
                    best, second, label = square, best, centre
                else:
                    second = square
        labels[point] = label
        squares[point] = best
        leads[point] = np.sqrt(second) * (1 - _MARGIN) - np.sqrt(best) * (1 + _MARGIN)


@njit(cache=True, nogil=True)
def _add_members(
    rows: NDArray[np.float64],
    weights: NDArray[np.float64],
    labels: NDArray[np.int64],
    stale: NDArray[np.bool_],
    sums: NDArray[np.float64],
    cluster_weights: NDArray[np.float64],
) -> None:
    for point in range(len(rows)):
        label, weight = labels[point], weights[point]
        if stale[label]:
            cluster_weights[label] += weight
            for dimension in range(rows.shape[1]):
                sums[label, dimension] += rows[point, dimension] * weight


class _Assignment:
    def __init__(self, rows: NDArray[np.float64], centres: NDArray[np.float64]) -> None:
        self.rows = rows
        self.labels = np.zeros(len(rows), dtype=np.int64)
        self.leads = np.zeros(len(rows))
        self.squares = np.empty(len(rows))
        """Out of date for points that a later `follow` skipped."""
        self.follow(centres, np.zeros(len(centres)))

    def follow(self, centres: NDArray[np.float64], moves: NDArray[np.float64]) -> None:
        moves = moves * (1 + _MARGIN)
        rivals_moves = np.full(len(moves), moves.max())
        rivals_moves[moves.argmax()] = np.sort(moves)[:-1].max(initial=0)
        _assign(
            self.rows,
            np.ascontiguousarray(centres.T),
            moves,
            rivals_moves,
            self.labels,
            self.leads,
            self.squares,
            np.empty(len(moves)),
        )


def nearest(
    rows: NDArray[np.float64], centres: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each row's nearest centre, the first of equals, and its squared distance."""
    assignment = _Assignment(rows, centres)
    return assignment.labels, assignment.squares


def _recentre(
    points: Points, labels: NDArray[np.int64], centres: Points, stale: NDArray[np.bool_]
) -> Points:
    """Move the `stale` centres to their members' mean, or to the origin if they have none."""
    rows, weights = centres.rows.copy(), centres.weights.copy()
    rows[stale] = weights[stale] = 0
    _add_members(points.rows, points.weights, labels, stale, rows, weights)
    filled = stale & (weights > 0)
    rows[filled] /= weights[filled, np.newaxis]
    return Points(rows, weights)


def means(points: Points, labels: NDArray[np.int64]) -> NDArray[np.float64]:
    k = int(labels.max()) + 1
    blank = Points(np.zeros((k, points.rows.shape[1])), np.zeros(k))
    return _recentre(points, labels, blank, np.ones(k, dtype=np.bool_)).rows


def sampled_centres(points: Points, k: int, seed: int) -> NDArray[np.float64]:
    return points.rows[Generator(seed).indices(k, len(points))]


def furthest_first_centres(points: Points, k: int, seed: int) -> NDArray[np.float64]:
    chosen = Generator(seed).indices(1, len(points)).tolist()
    squares = np.full(len(points), np.inf)
    while len(chosen) < k:
        squares = np.minimum(squares, nearest(points.rows, points.rows[chosen[-1:]])[1])
        chosen.append(int(squares.argmax()))
    return points.rows[chosen]


def weigh_centres(points: Points, centres: NDArray[np.float64]) -> Points:
    labels, _ = nearest(points.rows, centres)
    weights = np.bincount(labels, points.weights, len(centres)).astype(np.float64)
    return Points(centres, weights / ordered_sum(weights))


def refine(points: Points, initial: Points, iterations: int) -> Points:
    """If the iterations run out, SimPoint keeps the last update but one, and so does this."""
    kept = centres = initial
    assignment = _Assignment(points.rows, centres.rows)
    stale = np.ones(len(centres), dtype=np.bool_)
    for _ in range(iterations):
        kept, centres = centres, _recentre(points, assignment.labels, centres, stale)
        if np.array_equal(centres.rows, kept.rows):
            return centres
        before = assignment.labels.copy()
        assignment.follow(centres.rows, np.linalg.norm(centres.rows - kept.rows, axis=1))
        moved = np.flatnonzero(before != assignment.labels)
        stale[:] = False
        stale[before[moved]] = stale[assignment.labels[moved]] = True
    return kept
