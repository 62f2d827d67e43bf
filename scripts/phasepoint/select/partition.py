"""Cut a set of points into many small, tight groups, in time proportional to their number."""

import heapq
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_GROUPS = 4000
_FEW = 8
"""An unweighted group is there to be averaged over, so a tight one this small stays whole."""


@dataclass(order=True)
class _Group:
    """Ordered so that the group most in need of a cut comes first."""

    tight: bool
    minus_urgency: float
    first_row: int
    rows: Integers = field(compare=False)
    below_cut: NDArray[np.bool_] = field(compare=False)


def _measure(
    points: NDArray[np.float32], rows: Integers, weights: Floats | None, radius: float
) -> _Group:
    offsets = points[rows]
    offsets -= offsets[0].copy()  # equal points become exact zeros, whatever the rounding
    mass = np.ones(len(rows)) if weights is None else weights[rows]
    shares = (mass / mass.sum()).astype(np.float32)
    offsets -= shares @ offsets
    variances = np.einsum("i,ij,ij->j", shares, offsets, offsets)
    below_cut = offsets[:, variances.argmax()] <= 0
    if below_cut.all() or not below_cut.any():
        return _Group(True, 0.0, int(rows[0]), rows, below_cut)
    # One slice stands for a weighted group, so its error grows with the square of the weight.
    urgency = float(variances.sum()) * float(mass.sum()) ** (1 if weights is None else 2)
    tight = bool(np.einsum("ij,ij->i", offsets, offsets).max() <= radius**2)
    if tight and weights is None and len(rows) <= _FEW:
        urgency = 0.0
    return _Group(tight, -urgency, int(rows[0]), rows, below_cut)


def partition(
    points: NDArray[np.float32], groups: int, weights: Floats | None = None, radius: float = np.inf
) -> Integers:
    """Label each point. There are more than `groups` only to bring each within `radius`."""
    heap = [_measure(points, np.arange(len(points)), weights, radius)]
    while len(heap) < MAX_GROUPS and heap[0].minus_urgency < 0:
        if heap[0].tight and len(heap) >= groups:
            break
        widest = heapq.heappop(heap)
        for side in (widest.below_cut, ~widest.below_cut):
            heapq.heappush(heap, _measure(points, widest.rows[side], weights, radius))
    labels = np.empty(len(points), dtype=np.int64)
    for label, group in enumerate(sorted(heap, key=lambda group: group.first_row)):
        labels[group.rows] = label
    return labels


def sum_by(labels: Integers, values: NDArray[np.floating]) -> Floats:
    """For each label, the sum of its values."""
    return np.asarray(np.bincount(labels, values), dtype=np.float64)
