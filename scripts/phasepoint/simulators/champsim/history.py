"""What a trace has left in caches and predictors, and a short trace that puts it there again.

ChampSim warms as slowly as it simulates. So each line is touched once, in the order of its last
use, as in the memory timestamp record of Barr, Pan, Zhang and Asanović (ISPASS 2005).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.simulators.champsim.records import INSTRUCTION_POINTER, RECORD, Records
from phasepoint.support.jit import njit

# A row's key is a line of data, a line of code or a branch's address, and then its kind.
_DATA, _CODE, _BRANCH = 1, 2, 3
_KEY, _FIRST, _LAST, _ADDRESS, _STORED = range(5)
# A branch keeps other things in the same columns.
_COUNTER, _TARGET, _REGISTERS = _FIRST, _ADDRESS, _STORED
_LINE_BITS, _PAGE_BITS = 6, 12
_KEYS_IN_RECORD = 8
_MOST_BRANCHES = 1 << 14
_DIRECTIONS = np.array([[1, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 0], [-1, 1, 1, 1]])
"""What brings a counter of two bits from any state to each of its four; -1 is nothing.

A branch that alternates never lets its counter forget where it began, however long the lead.
"""

Rows = NDArray[np.int64]


def as_words(records: Records) -> Rows:
    return records.view(np.int64).reshape(-1, 8)


@njit(cache=True, nogil=True)
def direction(flags: int) -> int:
    """From a record's second word: 1 for a taken branch, 0 for another, and -1 for no branch."""
    if (flags >> 16 & 255) != INSTRUCTION_POINTER and (flags >> 24 & 255) != INSTRUCTION_POINTER:
        return -1
    # Pin's tracer marks neither a call nor a return as a branch.
    return flags >> 8 & 1 | ~flags & 1


@njit(cache=True, nogil=True)
def _find(table: Rows, key: int) -> int:
    mask = len(table) - 1
    row = (key * 0x2545F4914F6CDD1D >> 24) & mask
    while table[row, _KEY] and table[row, _KEY] != key:
        row = (row + 1) & mask
    return row


@njit(cache=True, nogil=True)
def _move(rows: Rows, table: Rows) -> None:
    for old in range(len(rows)):
        new = _find(table, rows[old, _KEY])
        for column in range(rows.shape[1]):
            table[new, column] = rows[old, column]


@njit(cache=True, nogil=True)
def _add(words: Rows, time: int, table: Rows, registers: Rows, previous: Rows) -> int:
    """`previous` is the address and second word of the record before. Returns the new rows."""
    added, before, flags = 0, previous[0], previous[1]
    for index in range(len(words)):
        time += 1
        address = words[index, 0]
        taken = direction(flags)
        if taken >= 0:
            row = _find(table, before << 2 | _BRANCH)
            if not table[row, _KEY]:
                table[row, _KEY] = before << 2 | _BRANCH
                added += 1
            table[row, _COUNTER] = min(max(table[row, _COUNTER] + 2 * taken - 1, 0), 3)
            table[row, _LAST], table[row, _REGISTERS] = time, flags
            if taken:
                table[row, _TARGET] = address
        flags = words[index, 1]
        for shift in range(16, 64, 8):
            registers[flags >> shift & 255] = 1
        for field in range(1, 8):
            if field > 1 and words[index, field]:
                key = words[index, field] >> _LINE_BITS << 2 | _DATA
            elif field == 1 and (address ^ before) >> _LINE_BITS:
                key = address >> _LINE_BITS << 2 | _CODE
            else:
                continue
            row = _find(table, key)
            if not table[row, _KEY]:
                table[row, _KEY], table[row, _FIRST] = key, time
                added += 1
            table[row, _LAST], table[row, _ADDRESS] = time, address
            if 2 <= field < 4:
                table[row, _STORED] = time
        before = address
    previous[0], previous[1] = before, flags
    return added


def _latest(rows: Rows, count: int) -> Rows:
    """The oldest first."""
    if len(rows) > count:
        rows = rows[np.argpartition(rows[:, _LAST], -count)[-count:]]
    return rows[np.argsort(rows[:, _LAST], kind="stable")]


def _touching(lines: Rows, dirty: NDArray[np.bool_]) -> Records:
    """Each keeps its instruction's address, by which prefetchers and replacement policies learn."""
    records = np.zeros(len(lines), RECORD)
    records["address"] = lines[:, _ADDRESS]
    data = (lines[:, _KEY] >> 2 << _LINE_BITS) * (lines[:, _KEY] & 3 == _DATA)
    records["stores"][:, 0], records["loads"][:, 0] = data * dirty, data * ~dirty
    return records


def _branching(branches: Rows) -> tuple[Records, Rows]:
    """With each one's time. A branch that is taken is followed by its target, which tells it."""
    directions = _DIRECTIONS[branches[:, _COUNTER]]
    directions[(directions == 1) & (branches[:, _TARGET, None] == 0)] = -1
    taken = directions == 1
    pairs = np.zeros((*taken.shape, 2, 8), np.int64)
    pairs[..., 0, 0] = branches[:, _KEY, None] >> 2
    pairs[..., 0, 1] = branches[:, _REGISTERS, None] & ~0xFFFF | taken << 8 | 1
    pairs[..., 1, 0] = branches[:, _TARGET, None]
    wanted = np.stack([directions >= 0, taken], axis=-1)
    return pairs[wanted].view(RECORD)[:, 0], np.repeat(branches[:, _LAST], wanted.sum(axis=(1, 2)))


@dataclass(frozen=True)
class Moment:
    time: int
    """The instructions before it."""
    keys: Rows
    replay: Records


class History:
    def __init__(self) -> None:
        self.time = 0
        self._filled = 0
        self._table: Rows = np.zeros((0, 5), np.int64)
        self._registers, self._previous = np.zeros(256, np.int64), np.zeros(2, np.int64)

    def _rows(self) -> Rows:
        return np.asarray(self._table[self._table[:, _KEY] != 0])

    def _lines(self) -> Rows:
        kinds = self._table[:, _KEY] & 3
        return np.asarray(self._table[(kinds == _DATA) | (kinds == _CODE)])

    def add(self, records: Records) -> None:
        needed = 3 * (self._filled + _KEYS_IN_RECORD * len(records)) // 2
        if needed > len(self._table):
            rows, self._table = self._rows(), np.zeros((1 << needed.bit_length(), 5), np.int64)
            _move(rows, self._table)
        self._filled += _add(
            as_words(records), self.time, self._table, self._registers, self._previous
        )
        self.time += len(records)

    def registers(self) -> list[int]:
        """All that were used."""
        return [int(number) for number in np.flatnonzero(self._registers) if number]

    def moment(self, depth: int) -> Moment:
        """The latest `depth` lines, and the latest branches."""
        lines = _latest(self._lines(), depth)
        branches = _latest(self._table[self._table[:, _KEY] & 3 == _BRANCH], _MOST_BRANCHES)
        oldest = lines[0, _LAST] if len(lines) else 0
        of_branches, times = _branching(branches)
        records = np.concatenate([_touching(lines, lines[:, _STORED] >= oldest), of_branches])
        order = np.argsort(np.concatenate([lines[:, _LAST], times]), kind="stable")
        return Moment(self.time, lines[:, _KEY], records[order])

    def older(self, moment: Moment, whole_pages: bool = False) -> Records:
        """For the lines that were used before the moment and since, and that its replay lacks.

        With `whole_pages`, only one line of each of their pages, which spares its page fault.
        """
        lines = self._lines()
        lines = lines[(lines[:, _FIRST] <= moment.time) & (lines[:, _LAST] > moment.time)]
        lines = lines[~np.isin(lines[:, _KEY], moment.keys)]
        if whole_pages:
            in_page = (1 << _PAGE_BITS - _LINE_BITS) - 1 << 2
            lines[:, _KEY] &= ~in_page
        lines = lines[np.unique(lines[:, _KEY], return_index=True)[1]]
        return _touching(lines, np.zeros(len(lines), bool))
