"""Two uses of a trace's accesses: a signature for selection, and a record for warming up."""

import numpy as np

from phasepoint.formats.reuse import Counts
from phasepoint.simulators.accel_sim.history import LINE_BYTES, READ, SECTORS, WRITE
from phasepoint.support.jit import njit

LADDER_BYTES = [1 << bits for bits in (17, 19, 21, 23, 25)]
_WAYS = 16
_SCRAMBLE = 0x2545F4914F6CDD1D


@njit(cache=True)
def _set_of(line: int, sets: int) -> int:
    return (line * _SCRAMBLE >> 32) & (sets - 1)


@njit(cache=True)
def _climb(accesses: Counts, lines: Counts, starts: Counts, counts: Counts) -> None:
    """Each set has its latest line first."""
    for at in range(len(accesses)):
        line, kind = accesses[at, 0], accesses[at, 2]
        counts[0] += kind & WRITE != 0
        counts[1] += kind & READ
        for rung in range(len(starts) - 1):
            row = starts[rung] + _set_of(line, starts[rung + 1] - starts[rung])
            moved = line
            for way in range(_WAYS):
                moved, lines[row, way] = lines[row, way], moved
                if moved == line:
                    break
            if moved == line:
                break
            counts[2 + rung] += kind & READ
            counts[-1] += rung == len(starts) - 2


@njit(cache=True)
def _record(
    accesses: Counts, now: int, lines: Counts, latest: Counts, times: Counts, words: Counts
) -> None:
    for at in range(len(accesses)):
        line, mask, kind = accesses[at, 0], accesses[at, 1], accesses[at, 2]
        first = place = _WAYS * _set_of(line, len(lines) // _WAYS)
        for way in range(first, first + _WAYS):
            if lines[way] == line:
                place = way
                break
            if latest[way] < latest[place]:
                place = way
        is_new = lines[place] != line
        lines[place], latest[place] = line, now + at + 1
        for side in range(2):
            used = mask if kind >> side & 1 else 0
            words[place, side] = used if is_new else used | words[place, side]
            for sector in range(SECTORS):
                if used >> 8 * sector & 255:
                    times[place, side, sector] = now + at + 1
                elif is_new:
                    times[place, side, sector] = 0


class Ladder:
    """LRU caches of fixed sizes, each of which takes the misses of the one before."""

    def __init__(self) -> None:
        self._starts = np.cumsum([0, *LADDER_BYTES]) // (LINE_BYTES * _WAYS)
        self._lines = np.full((self._starts[-1], _WAYS), -1)
        self._counts = np.zeros(3 + len(LADDER_BYTES), np.int64)

    def use(self, accesses: Counts) -> None:
        _climb(accesses, self._lines, self._starts, self._counts)

    def take_counts(self) -> Counts:
        """Since the last call: writes, reads, reads that missed on each rung, and new lines."""
        counts, self._counts = self._counts, np.zeros_like(self._counts)
        return counts


class Record:
    """The lines that were used last. Their number is a power of two."""

    def __init__(self, lines: int) -> None:
        # With room to spare, few sets lose a line that is among the latest.
        self.kept, self.now = lines, 0
        self.lines, self.latest = np.full(2 * lines, -1), np.zeros(2 * lines, np.int64)
        self.times = np.zeros((2 * lines, 2, SECTORS), np.int64)
        self.words = np.zeros((2 * lines, 2), np.int64)

    def use(self, accesses: Counts) -> None:
        _record(accesses, self.now, self.lines, self.latest, self.times, self.words)
        self.now += len(accesses)

    def used_after(self, time: int) -> Counts:
        """Places in its arrays, in the order of their last use."""
        places = np.flatnonzero(self.latest > time)
        return places[np.argsort(self.latest[places])][-self.kept :]
