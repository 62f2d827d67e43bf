"""How far before a region its checkpoint lies, by the program's own reuse of memory.

The atomic cores then warm the caches and the predictor, as in SMARTS (Wunderlich, Wenisch, Falsafi
and Hoe, ISCA 2003). That is most of a region's cost, so the `reused` and `younger` of gem5's slices
have finer classes than those of other profiles: class n holds the ages up to AGES[n].
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.reuse import LINE_BYTES, MOST_SLICES, Counts, Slices

AGES = np.unique(np.geomspace(1, MOST_SLICES, 64).round().astype(np.int64))
DETAILED = 50_000
"""The instructions that fill the pipeline, the prefetchers and the queues of memory."""
ATOMIC_COST = 0.2
"""Of an instruction, beside one in detail. It is for planning; each job measures its own."""
_LEAST = 500_000  # instructions, for the branch predictor
# A miss costs about 150 cycles, so at one instruction a cycle this is 0.5% of the time.
_INSTRUCTIONS_PER_COLD_LINE = 30_000
_SHARE_OF_MISSES = 0.005
_FIRST_LEVEL_BYTES = 64 << 10


def reuse_tables(
    uses: Iterable[tuple[int, Sequence[Sequence[int]]]], count: int
) -> tuple[Counts, Counts]:
    """`uses` has each slice's new lines, and its others as pairs: last used where, how many."""
    ages = AGES[: np.searchsorted(AGES, count) + 1]
    reused, younger = np.zeros((2, count, len(ages)), np.int64)
    left = np.zeros(count, np.int64)
    for number, (new, pairs) in enumerate(uses):
        since = np.append(0, np.cumsum(left[:number][::-1]))
        younger[number, 1:] = since[np.minimum(ages[:-1], number)]
        last, lines = np.array(pairs, np.int64).reshape(-1, 2).T
        np.add.at(reused[number], np.searchsorted(ages, number - last), lines)
        left[last] -= lines
        left[number] = new + lines.sum()
    return reused, younger


def may_hit(slices: Slices, cache_bytes: int) -> NDArray[np.float64]:
    """The reused lines that a cache could still hold: all within its size, none beyond twice that.

    Sets fill unevenly, and an outer cache does not see what hits in the first level.
    """
    capacity = (cache_bytes + _FIRST_LEVEL_BYTES) / LINE_BYTES
    return np.asarray(slices.reused * np.clip(2 - slices.younger / capacity, 0, 1))


def cold_lines(slices: Slices, number: int, start: int, cache_bytes: int) -> float:
    """Those of a slice that may miss only because the simulation began at slice `start`."""
    older = AGES[: slices.reused.shape[1]] > number - start
    return float(may_hit(slices, cache_bytes)[number] @ older) if start else 0


def warmup_starts(slices: Slices, cache_bytes: int, most: int | None) -> Counts:
    """For each slice, the latest slice from which next to nothing is left cold."""
    held = may_hit(slices, cache_bytes)
    misses = (slices.new_lines.sum() + slices.reused.sum() - held.sum()) / len(slices)
    tolerated = np.maximum(
        slices.instructions / _INSTRUCTIONS_PER_COLD_LINE, _SHARE_OF_MISSES * misses
    )
    cold = held.sum(axis=1, keepdims=True) - held.cumsum(axis=1)
    starts = np.arange(len(slices)) - AGES[np.argmax(cold <= tolerated[:, None], axis=1)]
    before = np.cumsum(slices.instructions) - slices.instructions
    starts = np.minimum(starts, np.searchsorted(before, before - _LEAST, "right") - 1)
    if most is not None:
        starts = np.maximum(starts, np.searchsorted(before, before - most))
    return np.asarray(np.maximum(starts, 0))


def warmup_costs(slices: Slices, cache_bytes: int, most: int | None) -> Counts:
    before = np.cumsum(slices.instructions) - slices.instructions
    length = before - before[warmup_starts(slices, cache_bytes, most)]
    wanted = np.append(0, slices.instructions[:-1]) if slices.unit == "markers" else DETAILED
    detailed = np.minimum(length, wanted)
    return np.asarray(detailed + ATOMIC_COST * (length - detailed), np.int64)
