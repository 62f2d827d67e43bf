"""A trace's slices: each one's code, and its misses in a fixed set of caches and predictors."""

from collections.abc import Iterator
from itertools import count, groupby

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from phasepoint.formats.reuse import CLASSES, MOST_SLICES, RUNGS, Slices, folded
from phasepoint.formats.streams import Stream
from phasepoint.simulators.champsim.branches import direction
from phasepoint.simulators.champsim.history import as_words
from phasepoint.simulators.champsim.records import Records, cut_at
from phasepoint.support.errors import InputError
from phasepoint.support.jit import njit

Numbers = NDArray[np.int64]
_CODE_COLUMNS = 1 << 14
_COUNTERS = 1 << 14
_WAYS = 4
# The first levels for code and for data, and then each four times the last.
_SETS = np.array([128, 128, *(512 << 2 * np.arange(RUNGS))])
_FIRST_WAY = _WAYS * (np.cumsum(_SETS) - _SETS)
_INSTRUCTIONS, _WRONG_BY_ADDRESS, _WRONG_BY_HISTORY, _WRONG_TARGET, _MISSES = range(5)
# Rough cycles for each. A miss counts at the last level that it misses.
_CYCLES = np.array([1, 5, 5, 10, *(10 + 20 * np.arange(RUNGS + 1))])


@njit(cache=True, nogil=True)
def _misses(caches: Numbers, level: int, line: int) -> bool:
    first, moved = _FIRST_WAY[level] + _WAYS * (line & _SETS[level] - 1), line
    for way in range(first, first + _WAYS):
        caches[way], moved = moved, caches[way]
        if moved == line:
            return False
    return True


@njit(cache=True, nogil=True)
def _mispredicts(counters: Numbers, key: int, taken: int) -> bool:
    counter = counters[key % _COUNTERS]
    counters[key % _COUNTERS] = min(max(counter + 2 * taken - 1, 0), 3)
    return bool(counter >> 1 != taken)


@njit(cache=True, nogil=True)
def _count(
    words: Numbers, caches: Numbers, tables: Numbers, state: Numbers, code: Numbers, events: Numbers
) -> None:
    before, flags, directions, block = state[0], state[1], state[2], state[3]
    by_address, by_history, targets = tables[0], tables[1], tables[2]
    for index in range(len(words)):
        address = words[index, 0]
        taken = direction(flags)
        if taken >= 0:
            block = (address ^ address >> 14 ^ address >> 28) % _CODE_COLUMNS
            events[_WRONG_BY_ADDRESS] += _mispredicts(by_address, before, taken)
            events[_WRONG_BY_HISTORY] += _mispredicts(by_history, before ^ directions, taken)
            directions = (directions << 1 | taken) % _COUNTERS
            if taken:
                events[_WRONG_TARGET] += targets[before % _COUNTERS] != address
                targets[before % _COUNTERS] = address
        code[block] += 1
        for field in range(1, 8):
            line = (words[index, field] if field > 1 else address) >> 6
            unused = 0 if field > 1 else before >> 6
            if line == unused or not _misses(caches, min(field - 1, 1), line):
                continue
            rung = 0
            while rung < RUNGS and _misses(caches, 2 + rung, line):
                rung += 1
            events[_MISSES + rung] += 1
        before, flags = address, words[index, 1]
    events[_INSTRUCTIONS] += len(words)
    state[0], state[1], state[2], state[3] = before, flags, directions, block


def describe(blocks: Iterator[Records], interval: int) -> tuple[list[Stream], Slices]:
    caches = np.zeros(_WAYS * _SETS.sum(), np.int64)
    tables, state = np.zeros((3, _COUNTERS), np.int64), np.zeros(4, np.int64)
    vectors, rows = [], []
    pieces = cut_at(blocks, count(0, interval))
    for number, own in groupby(pieces, lambda piece: piece[0] // interval):
        if number > MOST_SLICES:
            raise InputError(
                f"The run has more than {MOST_SLICES:,} slices of {interval:,} instructions, which "
                "is the most that a study takes. Give a longer --interval."
            )
        code, events = np.zeros(_CODE_COLUMNS, np.int64), np.zeros(len(_CYCLES), np.int64)
        for _, piece in own:
            _count(as_words(piece), caches, tables, state, code, events)
        vectors.append(csr_array(code[None]))
        rows.append(events)
    if not rows:
        nothing = np.zeros(0, np.int64)
        return [], Slices(interval, 1, nothing, nothing, nothing, nothing)
    # The run's remainder joins the last whole slice, so that no region is tiny.
    if len(rows) > 1 and rows[-1][_INSTRUCTIONS] < interval:
        vectors[-2:] = [vectors[-2] + vectors[-1]]
    table = folded(np.array(rows), len(vectors))
    streams = [Stream("cpu", vstack(vectors, "csr")), Stream("stalls", csr_array(table * _CYCLES))]
    # A replay needs no ages of lines. Those that miss the last rung are new, or as good as new.
    no_ages = np.zeros((len(table), CLASSES), np.int64)
    return streams, Slices(interval, 1, table[:, _INSTRUCTIONS], table[:, -1], no_ages, no_ages)
