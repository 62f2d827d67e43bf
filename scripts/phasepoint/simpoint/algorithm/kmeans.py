"""Lloyd's k-means, with SimPoint's starting points, order of sums and stopping rule."""

import numpy as np
from numpy.typing import NDArray

from phasepoint.simpoint.algorithm.assignment import Assignment, nearest, padded
from phasepoint.simpoint.algorithm.generator import Generator
from phasepoint.simpoint.algorithm.points import Points, ordered_sum
from phasepoint.support.jit import njit


@njit(cache=True, nogil=True)
def _average_members(
    rows: NDArray[np.float64],
    weights: NDArray[np.float64],
    labels: NDArray[np.int64],
    stale: NDArray[np.bool_],
    centres: NDArray[np.float64],
    cluster_weights: NDArray[np.float64],
) -> None:
    for label in range(len(centres)):
        if stale[label]:
            cluster_weights[label] = 0.0
            for dimension in range(rows.shape[1]):
                centres[label, dimension] = 0.0
    for row in range(len(rows)):
        label, weight = labels[row], weights[row]
        if stale[label]:
            cluster_weights[label] += weight
            for dimension in range(rows.shape[1]):
                centres[label, dimension] += rows[row, dimension] * weight
    for label in range(len(centres)):
        if stale[label] and cluster_weights[label] > 0:
            for dimension in range(rows.shape[1]):
                centres[label, dimension] /= cluster_weights[label]


def _recentre(
    points: Points, labels: NDArray[np.int64], centres: Points, stale: NDArray[np.bool_]
) -> Points:
    """Move the `stale` centres to their members' mean, or to the origin if they have none."""
    moved = Points(centres.rows.copy(), centres.weights.copy())
    _average_members(points.rows, points.weights, labels, stale, moved.rows, moved.weights)
    return moved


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
    return np.asarray(points.rows[chosen])


def cluster(
    points: Points, sample: Points, start: NDArray[np.float64], iterations: int
) -> tuple[Points, Points]:
    """The starting centres, weighed on `points`, and the final ones, fitted to `sample`.

    If the iterations run out, SimPoint keeps the last update but one, and so does this.
    """
    members = Points(padded(sample.rows), sample.weights)
    assignment = Assignment(members.rows, padded(start))
    labels = assignment.labels if sample is points else nearest(points.rows, start)[0]
    weights = np.bincount(labels, points.weights, len(start)).astype(np.float64)
    initial = Points(start, weights / ordered_sum(weights))

    kept = centres = Points(padded(start), initial.weights)
    stale = np.ones(len(start), dtype=np.bool_)
    for _ in range(iterations):
        kept, centres = centres, _recentre(members, assignment.labels, centres, stale)
        if (centres.rows == kept.rows).all():
            kept = centres
            break
        stale = assignment.follow(centres.rows)
    return initial, Points(kept.rows[:, : start.shape[1]].copy(), kept.weights)
