"""Vectors for slices that have few samples each, or none, from the samples of slices like them.

Slices of one kind, which have the same markers at both ends and about the same duration, are
joined with their neighbours into small pools. Pools are then parted only where their samples differ
by more than chance: along the first axis of a correspondence analysis (Benzécri), for as long as
its singular value stands above what noise gives (Marchenko and Pastur).
"""

import heapq
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, hstack

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

POOL_SAMPLES = 12
MOST_GROUPS = 256
FEWEST_IN_PIECE = 10
"""Rarer pieces are taken together when pools are compared."""
ABOVE_NOISE = 1.25
POWER_ITERATIONS = 20
MOST_ENTRIES, FEWEST_PIECES = 4_000_000, 16
"""A long run's vectors keep only their busiest pieces."""


def _labels(*keys: NDArray[np.integer]) -> Integers:
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()


def _summed(labels: Integers, rows: csr_array) -> csr_array:
    return csr_array((np.ones(len(labels)), (labels, np.arange(len(labels))))) @ rows


def _pools(kinds: Integers, hits: Floats) -> Integers:
    before = pd.Series(hits).groupby(kinds).cumsum().to_numpy() - hits
    return _labels(kinds, (before // POOL_SAMPLES).astype(np.int64))


def _first_axis(hits: csr_array) -> tuple[float, NDArray[np.bool_]]:
    """How far the rows' chief difference stands above noise, and on which side each row lies."""
    common = hits.sum(axis=0) >= FEWEST_IN_PIECE
    rare = csr_array(hits[:, ~common].sum(axis=1)[:, None])
    hits = hstack([hits[:, common], *[rare] * bool(rare.nnz)], format="csr")
    rows, shares = np.sqrt(hits.sum(axis=1)), np.sqrt(hits.sum(axis=0) / hits.sum())
    scaled = diags_array(1 / rows) @ hits @ diags_array(1 / shares)
    axis = np.random.default_rng(0).normal(size=len(shares))
    for _ in range(POWER_ITERATIONS):
        axis /= np.linalg.norm(axis) or 1
        # What is subtracted is what each row would hold if all were alike.
        scores = scaled @ axis - rows * (shares @ axis)
        axis = scaled.T @ scores - shares * (rows @ scores)
    noise = np.sqrt(hits.shape).sum()
    return float(np.linalg.norm(scores) - ABOVE_NOISE * noise), scores > 0


def _groups(hits: csr_array) -> Integers:
    """For each pool, the group that it cannot be told from; -1 if it has no samples."""
    groups = np.where(hits.sum(axis=1) > 0, 0, -1)
    waiting: list[tuple[float, int, Integers]] = []

    def consider(group: int) -> None:
        members = np.flatnonzero(groups == group)
        excess, side = _first_axis(hits[members])
        if excess > 0 and 0 < side.sum() < len(side):
            heapq.heappush(waiting, (-excess, group, members[side]))

    consider(0)
    while waiting and (new := int(groups.max()) + 1) < MOST_GROUPS:
        _, group, leaving = heapq.heappop(waiting)
        groups[leaving] = new
        consider(group)
        consider(new)
    return groups


def _shares(weights: csr_array, most: int) -> csr_array:
    """Each row's busiest pieces. A further column stands for a row that has none."""
    entries = weights.tocoo()
    table = pd.DataFrame({"row": entries.row, "piece": entries.col, "weight": entries.data})
    table = table.sort_values("weight", ascending=False, kind="stable").groupby("row").head(most)
    share = table["weight"] / table.groupby("row")["weight"].transform("sum")
    kept = csr_array((share, (table["row"], table["piece"])), shape=weights.shape)
    return hstack([kept, csr_array((weights.sum(axis=1) == 0)[:, None] * 1.0)], format="csr")


def pooled_vectors(
    hits: csr_array, weights: csr_array, markers: Sequence[str], durations: Floats
) -> csr_array:
    """`hits` has each slice's samples in each piece, and `weights` the work that they stand for."""
    ends = pd.factorize(np.array(markers, object))[0]
    # A graph's later kernels take none of the host's time, so their vectors stay empty.
    has_time, durations = durations > 0, durations.clip(min=1)
    kinds = _labels(ends, np.roll(ends, 1), np.log2(durations).astype(np.int64))
    pools = _pools(kinds, hits.sum(axis=1))
    groups = _groups(_summed(pools, hits))[pools]
    # A pool without samples is taken for the most common sort of its marker.
    known = pd.DataFrame({"end": ends, "group": groups})[groups >= 0]
    usual = known.value_counts().reset_index().drop_duplicates("end").set_index("end")["group"]
    groups = np.where(groups >= 0, groups, usual.reindex(ends, fill_value=-1))

    # A slice's work is its own duration, at the rate of work of those like it.
    alike = _labels(groups, kinds)
    work, lasted = np.bincount(alike, weights.sum(axis=1)), np.bincount(alike, durations)
    unseen = np.minimum(weights.sum() / hits.sum() / 2, lasted * work.sum() / lasted.sum())
    lengths = has_time * durations * (np.where(work > 0, work, unseen) / lasted)[alike]

    same_code = _labels(groups, ends)
    most = max(FEWEST_PIECES, MOST_ENTRIES // len(markers))
    vectors = diags_array(lengths) @ _shares(_summed(same_code, weights), most)[same_code]
    vectors.data = np.ceil(vectors.data)
    vectors.eliminate_zeros()
    return csr_array(vectors, dtype=np.uint64)
