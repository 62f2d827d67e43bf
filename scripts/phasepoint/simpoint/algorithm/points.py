"""From frequency vectors to the weighted points that are clustered.

Throughout this package sums run left to right, as SimPoint's do: rounding decides near-ties.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phasepoint.simpoint.algorithm.generator import Generator
from phasepoint.support.errors import InputError
from phasepoint.support.jit import njit

MAX_CELLS = 2**30
_DRAWS_AT_ONCE = 2**20
_MAX_SAMPLE_DRAWS = 2**25


@dataclass(frozen=True)
class Points:
    """Weighted rows: intervals, centres or a projection matrix."""

    rows: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.weights)


class Part(NamedTuple):
    """Compressed rows of counts, whose column 0 is column `offset` of the joint vector."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    counts: NDArray[np.float64]
    width: int
    offset: int = 0


def ordered_sum(values: NDArray[np.float64]) -> float:
    return float(np.cumsum(values)[-1]) if len(values) else 0.0


def equal_weights(count: int) -> NDArray[np.float64]:
    return np.full(count, 1 / count)


def zeros(rows: int, columns: int) -> NDArray[np.float64]:
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} dimensions are more than the {MAX_CELLS:,} numbers "
            "that can be held. Project to fewer dimensions."
        )
    return np.zeros((rows, columns))


@njit(cache=True)
def _add_totals(
    starts: NDArray[np.int64], counts: NDArray[np.float64], totals: NDArray[np.float64]
) -> None:
    for row in range(len(totals)):
        for entry in range(starts[row], starts[row + 1]):
            totals[row] += counts[entry]


@njit(cache=True, error_model="numpy")
def _add_projection(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    counts: NDArray[np.float64],
    divisors: NDArray[np.float64],
    matrix_rows: NDArray[np.int64],
    matrix: NDArray[np.float64],
    points: NDArray[np.float64],
) -> None:
    for row in range(len(points)):
        for entry in range(starts[row], starts[row + 1]):
            share = counts[entry] / divisors[row]
            matrix_row = matrix_rows[columns[entry]]
            for dimension in range(points.shape[1]):
                points[row, dimension] += share * matrix[matrix_row, dimension]


def row_totals(parts: Sequence[Part]) -> NDArray[np.float64]:
    totals = np.zeros(len(parts[0].starts) - 1)
    for part in parts:
        _add_totals(part.starts, part.counts, totals)
    return totals


def used_columns(parts: Sequence[Part]) -> NDArray[np.bool_]:
    used = np.zeros(parts[-1].offset + parts[-1].width, dtype=np.bool_)
    for part in parts:
        used[part.offset :][part.columns] = True
    return used


def random_matrix(wanted: NDArray[np.bool_], dimensions: int, seed: int) -> NDArray[np.float64]:
    """The `wanted` rows of SimPoint's matrix. The others are drawn too, but not kept."""
    matrix = zeros(int(wanted.sum()), dimensions)
    generator = Generator(seed)
    step, filled = _DRAWS_AT_ONCE // dimensions + 1, 0
    for first in range(0, len(wanted), step):
        keep = wanted[first : first + step]
        rows = generator.uniform(len(keep) * dimensions).reshape(-1, dimensions)[keep]
        matrix[filled : filled + len(rows)] = rows * 2 - 1
        filled += len(rows)
    return matrix


def project(
    parts: Sequence[Part],
    divisors: NDArray[np.float64],
    matrix: NDArray[np.float64],
    in_matrix: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """`matrix` has a row for each joint column that is `in_matrix`."""
    points = zeros(len(divisors), matrix.shape[1])
    matrix_rows = np.cumsum(in_matrix) - 1
    for part in parts:
        rows = matrix_rows[part.offset :]
        _add_projection(part.starts, part.columns, part.counts, divisors, rows, matrix, points)
    return points


def _bisect(sums: NDArray[np.float64], draw: float) -> int:
    """Where `draw` equals a sum, either neighbour fits, and SimPoint takes the first it probes."""
    low, high = 0, len(sums)
    while True:
        middle = (low + high) // 2
        if middle and sums[middle - 1] > draw:
            high = middle
        elif sums[middle] < draw:
            low = middle
        else:
            return middle


def sample(points: Points, size: int, seed: int) -> Points:
    """`size` distinct points, drawn by weight. They keep their order."""
    if not 0 < size < len(points):
        return points
    order = np.argsort(points.weights, kind="stable")[::-1]
    sums = np.minimum(np.cumsum(points.weights[order]), 1)
    sums[-1] = 1
    generator = Generator(seed)
    picked = np.empty(0, dtype=np.int64)
    batch = max(size, 2**14)
    for _ in range(_MAX_SAMPLE_DRAWS // batch + 1):
        draws = generator.uniform(batch)
        places = np.searchsorted(sums, draws)
        for tie in np.flatnonzero(sums[places] == draws):
            places[tie] = _bisect(sums, draws[tie])
        picked = np.concatenate([picked, order[places]])
        picked = picked[np.sort(np.unique(picked, return_index=True)[1])][:size]
        if len(picked) == size:
            kept = np.sort(picked)
            return Points(
                points.rows[kept], points.weights[kept] / ordered_sum(points.weights[picked])
            )
    raise InputError(
        f"-sampleSize {size}: only {len(picked)} intervals weigh enough to be drawn. "
        "Ask for a smaller sample."
    )
