"""What a trace has left in caches and predictors, and a short trace that puts it there again.

ChampSim warms as slowly as it simulates. So each line is touched once, in the order of its last
use, as in the memory timestamp record of Barr, Pan, Zhang and Asanović (ISPASS 2005).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.simulators.champsim.branches import Recent, Rows, direction
from phasepoint.simulators.champsim.records import RECORD, Records
from phasepoint.support.jit import njit

# A row's key is a line of data, a line of code or a branch's address, and then its kind.
_DATA, _CODE, _BRANCH = 1, 2, 3
_KEY, _FIRST, _LAST, _ADDRESS, _STORED = range(5)
# A branch keeps other things in the same columns.
_COUNTER, _TARGET, _REGISTERS = _FIRST, _ADDRESS, _STORED
_LINE_BITS, _PAGE_BITS = 6, 12
_KEYS_IN_RECORD = 8
_MOST_BRANCHES = 1 << 14


def as_words(records: Records) -> Rows:
    return records.view(np.int64).reshape(-1, 8)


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
def _add(
    words: Rows, time: int, table: Rows, registers: Rows, previous: Rows, branches: Rows
) -> tuple[int, int]:
    """`previous` is the address and second word of the record before.

    Returns how many rows it added to the table, and how many it wrote to `branches`.
    """
    added, met, before, flags = 0, 0, previous[0], previous[1]
    for index in range(len(words)):
        time += 1
        address = words[index, 0]
        taken = direction(flags)
        if taken >= 0:
            for column, value in enumerate((before, flags, address, taken)):
                branches[met, column] = value
            met += 1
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
    return added, met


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


@dataclass(frozen=True)
class Moment:
    time: int
    """The instructions before it."""
    keys: Rows
    replay: Records
    """Of the lines."""
    sites: Rows
    """The latest state of each branch."""
    branches: Sequence[Rows]

    def clean_replay(self) -> Records:
        """With no line written. Which ones a cache has written back since depends on its size."""
        records = self.replay.copy()
        records["loads"][:, 0] |= records["stores"][:, 0]
        records["stores"] = 0
        return records


class History:
    def __init__(self) -> None:
        self.time = 0
        self._filled, self._recent = 0, Recent()
        self._table: Rows = np.zeros((0, 5), np.int64)
        self._registers, self._previous = np.zeros(256, np.int64), np.zeros(2, np.int64)

    def _rows(self) -> Rows:
        return np.asarray(self._table[self._table[:, _KEY] != 0])

    def _lines(self) -> Rows:
        kinds = self._table[:, _KEY] & 3
        return np.asarray(self._table[(kinds == _DATA) | (kinds == _CODE)])

    def add(self, records: Records) -> Rows:
        """Returns their branches."""
        needed = 3 * (self._filled + _KEYS_IN_RECORD * len(records)) // 2
        if needed > len(self._table):
            rows, self._table = self._rows(), np.zeros((1 << needed.bit_length(), 5), np.int64)
            _move(rows, self._table)
        room = np.empty((len(records), 4), np.int64)
        words = as_words(records)
        added, met = _add(words, self.time, self._table, self._registers, self._previous, room)
        self._filled += added
        self._recent.add(branches := room[:met].copy())
        self.time += len(records)
        return branches

    def registers(self) -> list[int]:
        """All that were used."""
        return [int(number) for number in np.flatnonzero(self._registers) if number]

    def moment(self, depth: int) -> Moment:
        """The latest `depth` lines, and the latest branches."""
        lines = _latest(self._lines(), depth)
        branches = _latest(self._table[self._table[:, _KEY] & 3 == _BRANCH], _MOST_BRANCHES)
        oldest = lines[0, _LAST] if len(lines) else 0
        sites = np.column_stack(
            [branches[:, _KEY] >> 2, branches[:, [_REGISTERS, _TARGET, _COUNTER]]]
        )
        replay = _touching(lines, lines[:, _STORED] >= oldest)
        return Moment(self.time, lines[:, _KEY], replay, sites, tuple(self._recent.parts))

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
