"""Each point's nearest centre, exactly as comparing it with every centre in order would find it.

The triangle inequality spares most comparisons: bounds carried from one update to the next
(Hamerly), loosened only by the moves of neighbouring centres (Rysavy and Hamerly), and candidates
taken in order of their distance from the point's own centre (Phillips). Those distances are summed
in any order, so they settle only what holds by a margin far above rounding error. Near-ties are
settled by sums in SimPoint's order.
"""

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.jit import njit

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

_WIDER = 1 + 1e-7
_LANES = 16
_UNASSIGNED = -1


@njit(cache=True, fastmath={"reassoc", "contract"})
def _quick_square(rows: Floats, row: int, centres: Floats, centre: int) -> float:
    square = 0.0
    for dimension in range(rows.shape[1]):
        difference = rows[row, dimension] - centres[centre, dimension]
        square += difference * difference
    return square


@njit(cache=True)
def _exact_square(rows: Floats, row: int, centres: Floats, centre: int) -> float:
    square = 0.0
    for dimension in range(rows.shape[1]):
        difference = rows[row, dimension] - centres[centre, dimension]
        square += difference * difference
    return square


@njit(cache=True, nogil=True)
def _exact_squares(rows: Floats, centres: Floats, labels: Integers, squares: Floats) -> None:
    for row in range(len(rows)):
        squares[row] = _exact_square(rows, row, centres, labels[row])


@njit(cache=True, nogil=True)
def _survey(before: Floats, centres: Floats, gaps: Floats, clusters: Floats) -> None:
    """Fill in the gaps between centres, and each cluster's own move and its rivals' largest."""
    moves, rivals, radii = clusters[0], clusters[1], clusters[2]
    for one in range(len(centres)):
        moves[one] = np.sqrt(_quick_square(before, one, centres, one)) * _WIDER
        gaps[one, one] = -1.0
        for other in range(one):
            gaps[one, other] = gaps[other, one] = np.sqrt(
                _quick_square(centres, one, centres, other)
            )
    for one in range(len(centres)):
        least_gap = np.inf
        for other in range(len(centres)):
            if other != one and gaps[one, other] < least_gap:
                least_gap = gaps[one, other]
        # No centre beyond this is a member's nearest or second nearest.
        reach = (2 * (radii[one] + moves[one]) + least_gap) * _WIDER
        rivals[one] = radii[one] = 0.0
        for other in range(len(centres)):
            if other != one and gaps[one, other] <= reach and moves[other] > rivals[one]:
                rivals[one] = moves[other]


@njit(cache=True, nogil=True)
def _reassign(
    rows: Floats,
    centres: Floats,
    gaps: Floats,
    by_gap: Integers,
    clusters: Floats,
    bounds: Floats,
    labels: Integers,
    changed: NDArray[np.bool_],
) -> None:
    moves, rivals, radii = clusters[0], clusters[1], clusters[2]
    label = 0
    for row in range(len(rows)):
        # Any centre will do to start a point's first search; its predecessor's is often right.
        if labels[row] == _UNASSIGNED:
            labels[row] = label
        label = own = labels[row]
        upper, lower = bounds[row, 0] + moves[own], bounds[row, 1] - rivals[own]
        if not upper < lower:
            best = _quick_square(rows, row, centres, own)
            upper = np.sqrt(best) * _WIDER
            if not upper < lower:
                second = reach = np.inf
                for rank in range(1, len(centres)):
                    centre = by_gap[own, rank]
                    if gaps[own, centre] > reach:
                        break
                    square = _quick_square(rows, row, centres, centre)
                    if square < second:
                        second = square
                        if square < best:
                            best, second, label = square, best, centre
                        reach = upper + np.sqrt(second) * _WIDER
                upper, lower = np.sqrt(best) * _WIDER, np.sqrt(second) / _WIDER
                if not upper < lower:
                    best, lower = np.inf, 0.0
                    for centre in range(len(centres)):
                        square = _exact_square(rows, row, centres, centre)
                        if square < best:
                            best, label = square, centre
                if label != own:
                    labels[row] = label
                    changed[own] = changed[label] = True
        bounds[row, 0], bounds[row, 1] = upper, lower
        if upper > radii[label]:
            radii[label] = upper


def padded(rows: Floats) -> Floats:
    """Dimensions of zeros change no sum, and fill the vector registers."""
    spare = -rows.shape[1] % _LANES
    return np.pad(rows, ((0, 0), (0, spare))) if spare else rows


class Assignment:
    """Follows centres as they move."""

    def __init__(self, rows: Floats, centres: Floats) -> None:
        self.labels = np.full(len(rows), _UNASSIGNED)
        self._rows = rows
        self._centres = centres
        self._bounds = np.zeros((len(rows), 2))
        """Above the distance to the point's own centre, and below that to any other."""
        self._clusters = np.zeros((3, len(centres)))
        self._gaps = np.empty((len(centres), len(centres)))
        self.follow(centres)

    def follow(self, centres: Floats) -> NDArray[np.bool_]:
        """Relabel the points, and return which clusters gained or lost a member."""
        _survey(self._centres, centres, self._gaps, self._clusters)
        self._centres = centres
        changed = np.zeros(len(centres), dtype=np.bool_)
        by_gap = self._gaps.argsort(axis=1)
        _reassign(
            self._rows,
            centres,
            self._gaps,
            by_gap,
            self._clusters,
            self._bounds,
            self.labels,
            changed,
        )
        return changed


def nearest(rows: Floats, centres: Floats) -> tuple[Integers, Floats]:
    """Each row's nearest centre, the first of equals, and its squared distance."""
    labels = Assignment(padded(rows), padded(centres)).labels
    squares = np.empty(len(rows))
    _exact_squares(rows, centres, labels, squares)
    return labels, squares
