"""How long a simulator must run before a region, by the program's own reuse of memory.

The idea is that of Haskins and Skadron's memory reference reuse latency (ISPASS 2003), and of
Eeckhout, Luo, De Bosschere and John's boundary line reuse latency (2005).
"""

from typing import NamedTuple

import numpy as np

from phasepoint.formats.reuse import CLASSES, LINE_BYTES, Slices

TOLERATED_SHARE = 0.005
# Real caches are not fully associative, nor quite LRU, so they keep some older lines too.
_REACH = 2


class Warmup(NamedTuple):
    instructions: int
    cold_share: float
    """The lines left cold that the cache might hold, over a mean slice's misses."""


def measured_warmup(slices: Slices, number: int, cache_bytes: int, most: int | None) -> Warmup:
    """The shortest that leaves next to nothing cold. It is at least a slice, for predictors."""
    may_hit = slices.younger < _REACH * cache_bytes // LINE_BYTES
    sure_misses = (slices.new_lines.sum() + slices.reused[~may_hit].sum()) / len(slices)
    at_stake = slices.reused[number] * may_hit[number] / sure_misses
    before = slices.instructions[:number]
    for reach in range(CLASSES):
        length = int(before[-(1 << reach) :].sum())
        if most is not None and round(length / slices.interval) * slices.interval > most:
            return Warmup(min(most, length), float(np.sum(at_stake[reach:])))
        if (cold := float(np.sum(at_stake[reach + 1 :]))) <= TOLERATED_SHARE:
            break
    return Warmup(length, cold)
