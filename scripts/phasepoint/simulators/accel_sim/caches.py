"""Two uses of a trace's accesses: a signature for selection, and a record for warming up."""

import numpy as np

from phasepoint.formats.reuse import Counts
from phasepoint.simulators.accel_sim.history import LINE_BYTES, READ, SECTORS, WRITE
from phasepoint.support.jit import njit

LADDER_BYTES = [1 << bits for bits in (17, 19, 21, 23, 25)]
_WAYS = 16
_SET_BITS = tuple(sectors.bit_count() for sectors in range(1 << SECTORS))
_SCRAMBLE = 0x2545F4914F6CDD1D


@njit(cache=True)
def _set_of(line: int, sets: int) -> int:
    return (line * _SCRAMBLE >> 32) & (sets - 1)


@njit(cache=True)
def _climb(accesses: Counts, ways: Counts, starts: Counts, counts: Counts) -> None:
    """A way holds a line, above a bit for each sector that it has. The latest comes first."""
    for at in range(len(accesses)):
        line, kind, sectors = accesses[at, 0], accesses[at, 2], 0
        for sector in range(SECTORS):
            sectors |= (accesses[at, 1] >> 8 * sector & 255 != 0) << sector
        counts[0] += _SET_BITS[sectors] * (kind & WRITE != 0)
        counts[1] += _SET_BITS[sectors] * (kind & READ)
        for rung in range(len(starts) - 1):
            row = starts[rung] + _set_of(line, starts[rung + 1] - starts[rung])
            moved = line << SECTORS | sectors
            for way in range(_WAYS):
                moved, ways[row, way] = ways[row, way], moved
                if moved >> SECTORS == line:
                    ways[row, 0] |= moved
                    sectors &= ~moved
                    break
            if not sectors:
                break
            counts[2 + rung] += _SET_BITS[sectors] * (kind & READ)
            if rung == len(starts) - 2:
                counts[-2] += _SET_BITS[sectors] * (kind & READ == 0)
                counts[-1] += moved >> SECTORS != line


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
        self._ways = np.full((self._starts[-1], _WAYS), -1)
        self._counts = np.zeros(4 + len(LADDER_BYTES), np.int64)

    def use(self, accesses: Counts) -> None:
        _climb(accesses, self._ways, self._starts, self._counts)

    def take_counts(self) -> Counts:
        """Since the last call, in sectors: writes, reads, the reads that missed on each rung, and
        the writes that missed on all. Last come the lines that no rung had."""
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
