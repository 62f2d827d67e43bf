"""How long a simulator must run before a region, by the program's own reuse of memory.

The idea is that of Haskins and Skadron's memory reference reuse latency (ISPASS 2003), and of
Eeckhout, Luo, De Bosschere and John's boundary line reuse latency (2005).
"""

from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.reuse import (
    CLASSES,
    LINE_BYTES,
    MOST_SLICES,
    RUNGS,
    Counts,
    Slices,
    folded,
    read_busiest,
    read_slices,
)
from phasepoint.formats.runs import read_run
from phasepoint.support.errors import InputError

TOLERATED_SHARE = 0.005
TYPICAL_CACHE = 2 << 20
"""The bytes of the largest cache, where no design says."""
# Real caches are not fully associative, nor quite LRU, so they keep some older lines too.
_REACH = 2


class Warmup(NamedTuple):
    instructions: int
    cold_share: float
    """The lines left cold that the cache might hold, over a mean slice's misses."""


class Warmups(NamedTuple):
    """The same for every slice."""

    instructions: Counts
    cold_shares: NDArray[np.float64]


def read_observed(profile: Path) -> tuple[Slices, Counts]:
    """From the Valgrind tool's --reuse. Also instructions, wrong predictions and all misses."""
    interval = read_run(profile).interval
    assert interval is not None
    rows = read_busiest(profile)[1]
    if len(rows) > MOST_SLICES:
        raise InputError(
            f"The run has {len(rows):,} slices of {interval:,} instructions, and the most is "
            f"{MOST_SLICES:,}. Give a longer --interval."
        )
    # The run's remainder joins the last whole slice, so that no region is tiny.
    count = max(1, len(rows) - 1)
    events, new_lines, reused, _ = np.split(
        folded(rows, count), np.cumsum([3 + RUNGS, 1, CLASSES]), axis=1
    )
    younger = rows[:count, -CLASSES:]
    return Slices(interval, 1, events[:, 0], new_lines[:, 0], reused, younger), events


def read_reuse(path: Path) -> Slices:
    """From a user's path to such a profile, or to a study's slices."""
    wrong = InputError(f"{path}: is neither results/NAME/reuse nor a study's slices.npz.")
    if path.is_dir():
        if not any(path.glob("*.slices")):
            raise wrong
        return read_observed(path)[0]
    try:
        slices = read_slices(path)
    except (ValueError, KeyError, EOFError, BadZipFile):
        raise wrong from None
    if slices.unit != "instructions":
        raise InputError(f"{path}: is cut at {slices.unit}, and not at instruction counts.")
    return slices


def measured_warmups(slices: Slices, cache_bytes: int, most: int | None) -> Warmups:
    """The shortest that leave next to nothing cold. Each is at least a slice, for predictors."""
    may_hit = slices.younger < _REACH * cache_bytes // LINE_BYTES
    sure_misses = (slices.new_lines.sum() + slices.reused[~may_hit].sum()) / len(slices)
    at_stake = slices.reused * may_hit / (sure_misses or 1)
    numbers, starts = np.arange(len(slices)), np.r_[0, np.cumsum(slices.instructions)[:-1]]
    found = Warmups(np.zeros(len(slices), dtype=np.int64), np.zeros(len(slices)))
    for reach in range(CLASSES):
        lengths = starts[numbers] - starts[(numbers - (1 << reach)).clip(0)]
        cold = at_stake[numbers, reach + 1 :].sum(axis=1)
        cut = np.zeros(len(numbers), dtype=bool)
        if most is not None:
            cut = np.rint(lengths / slices.interval) * slices.interval > most
            lengths[cut] = lengths[cut].clip(max=most)
            cold[cut] += at_stake[numbers[cut], reach]
        found.instructions[numbers], found.cold_shares[numbers] = lengths, cold
        numbers = numbers[~cut & (cold > TOLERATED_SHARE)]
    return found


def measured_warmup(slices: Slices, number: int, cache_bytes: int, most: int | None) -> Warmup:
    lengths, cold_shares = measured_warmups(slices, cache_bytes, most)
    return Warmup(int(lengths[number]), float(cold_shares[number]))
