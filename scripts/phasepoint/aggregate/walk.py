"""Pair two sequences of markers in order, skipping as little as makes them agree again."""

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.jit import njit

Ints = NDArray[np.int64]

CONTEXT = 8
"""After a difference, runs agree again where this many markers in a row do."""
LONGEST_MENDED = 128
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def contexts(markers: Ints) -> NDArray[np.uint64]:
    """For each marker, a hash of it and those that follow."""
    padded = np.append(markers + 1, np.zeros(CONTEXT, np.int64)).view(np.uint64)
    hashes = np.zeros(len(markers), np.uint64)
    for ahead in range(CONTEXT):
        hashes += padded[ahead : ahead + len(markers)]
        hashes *= _ODD_FACTOR
    return hashes


@njit(cache=True)
def _walk(
    one: Ints, other: Ints, anchors: Ints, firsts: Ints, ends: Ints, places: Ints, partners: Ints
) -> None:
    """`places[firsts[i]:ends[i]]` are where `other` has the context that `one` has at i."""
    i = j = 0
    for end_i, end_j in anchors:
        while i < end_i and j < end_j:
            if one[i] == other[j]:
                partners[j] = i
                i, j = i + 1, j + 1
                continue
            next_i, next_j, at = end_i, end_j, i
            while at < end_i and at + j < next_i + next_j:
                own = places[firsts[at] : ends[at]]
                found = np.searchsorted(own, j)
                if found < len(own) and own[found] < end_j and at + own[found] < next_i + next_j:
                    next_i, next_j = at, own[found]
                at += 1
            back_i, back_j = next_i - 1, next_j - 1
            while back_i >= i and back_j >= j and one[back_i] == other[back_j]:
                partners[back_j] = back_i
                back_i, back_j = back_i - 1, back_j - 1
            # Two contexts may share a hash, and the walk must still move on.
            i, j = next_i + (next_i == i and next_j == j), next_j
        if end_j < len(other):
            partners[end_j] = end_i
        i, j = end_i + 1, end_j + 1


@njit(cache=True)
def longest_rise(values: Ints) -> NDArray[np.bool_]:
    """Which values make up a longest rising subsequence."""
    least_ends, lengths, longest = np.empty_like(values), np.empty_like(values), 0
    for at, value in enumerate(values):
        lengths[at] = np.searchsorted(least_ends[:longest], value)
        least_ends[lengths[at]] = value
        longest = max(longest, lengths[at] + 1)
    kept = np.zeros(len(values), np.bool_)
    for at in range(len(values) - 1, -1, -1):
        kept[at] = lengths[at] == longest - 1
        longest -= kept[at]
    return kept


@njit(cache=True)
def mend(profiled: Ints, timed: Ints, gaps: Ints, partners: Ints) -> None:
    """Pair the longest common subsequence of each short gap.

    Where a tuner chose otherwise for layer after layer, no eight markers in a row agree.
    """
    common = np.zeros((LONGEST_MENDED + 1, LONGEST_MENDED + 1), np.int64)
    for row, lacking, own, extra in gaps:
        if max(lacking, extra) > LONGEST_MENDED:
            continue
        for i in range(lacking):
            for j in range(extra):
                if profiled[row + i] == timed[own + j]:
                    common[i + 1, j + 1] = common[i, j] + 1
                else:
                    common[i + 1, j + 1] = max(common[i, j + 1], common[i + 1, j])
        i, j = lacking, extra
        while i and j:
            if profiled[row + i - 1] == timed[own + j - 1]:
                i, j = i - 1, j - 1
                partners[own + j] = row + i
            elif common[i - 1, j] >= common[i, j - 1]:
                i -= 1
            else:
                j -= 1


def walk(profiled: Ints, timed: Ints, anchored: Ints) -> Ints:
    """For each timed marker, the profile's or -1.

    The first row keeps the pairs of `anchored`, which must rise. The second keeps none.
    """
    own = contexts(timed)
    places = np.argsort(own, kind="stable")
    own, wanted = own[places], contexts(profiled)
    firsts, ends = (np.searchsorted(own, wanted, side) for side in ("left", "right"))
    fixed = np.flatnonzero(anchored >= 0)
    anchors = np.column_stack([np.r_[anchored[fixed], len(profiled)], np.r_[fixed, len(timed)]])
    partners = np.full((2, len(timed)), -1)
    for row, kept in zip(partners, (anchors, anchors[-1:]), strict=True):
        _walk(profiled, timed, kept, firsts, ends, places, row)
    return partners
