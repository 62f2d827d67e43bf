"""The byte-level loops behind reading and writing frequency vectors."""

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.jit import njit

NOT_A_VECTOR = -2
NO_BUCKET = -1
"""What `scan_lines` calls a line, unless it has the prefix `tid<bucket>:`."""

_NEWLINE, _BLANK, _TAB, _COLON, _ZERO, _NINE, _T = b"\n \t:09T"
_TID = tuple(b"tid")
_TEN = np.uint64(10)
_LARGEST = np.uint64(2**64 - 1)


@njit(cache=True)
def _skip_blanks(text: NDArray[np.uint8], at: int) -> int:
    while text[at] == _BLANK or text[at] == _TAB:
        at += 1
    return at


@njit(cache=True)
def _integer(text: NDArray[np.uint8], at: int) -> tuple[np.uint64, int]:
    """The value and the end of the digits at `at`, or of as many as fit 64 bits."""
    value = np.uint64(0)
    while _ZERO <= text[at] <= _NINE:
        digit = np.uint64(text[at] - _ZERO)
        if value >= _LARGEST // _TEN and value > (_LARGEST - digit) // _TEN:
            break
        value = value * _TEN + digit
        at += 1
    return value, at


@njit(cache=True)
def scan_lines(
    text: NDArray[np.uint8],
    lines: NDArray[np.int64],
    ids: NDArray[np.uint64],
    counts: NDArray[np.float64],
    decimals: NDArray[np.int64],
) -> tuple[int, int, int]:
    """Parse whole lines into the other arguments, which the caller makes large enough.

    `lines` gets each line's start, its kind and the number of pairs up to its end. A count that is
    not a plain integer is left to `float`, which rounds correctly: `decimals` gets its pair, start
    and end. Returns the numbers of pairs and decimals, and where a malformed pair starts, or -1.
    """
    at = pairs = decimal_count = 0
    for line in range(len(lines)):
        lines[line, 0] = at
        kind = NO_BUCKET
        if text[at] == _TID[0] and text[at + 1] == _TID[1] and text[at + 2] == _TID[2]:
            bucket, end = _integer(text, at + 3)
            if text[end] == _COLON:
                kind, at = int(bucket & np.uint64(0x7FFFFFFF)), _skip_blanks(text, end + 1)
        if text[at] != _T:
            kind = NOT_A_VECTOR
            while text[at] != _NEWLINE:
                at += 1
        else:
            at = _skip_blanks(text, at + 1)
        while text[at] != _NEWLINE:
            pair_start = at
            if text[at] != _COLON:
                return pairs, decimal_count, pair_start
            start = _skip_blanks(text, at + 1)
            ids[pairs], end = _integer(text, start)
            at = _skip_blanks(text, end)
            if end == start or text[at] != _COLON:
                return pairs, decimal_count, pair_start
            start = _skip_blanks(text, at + 1)
            counts[pairs], end = _integer(text, start)
            at = end
            while text[at] > _BLANK and text[at] != _COLON:
                at += 1
            if at == start:
                return pairs, decimal_count, pair_start
            if at != end:
                decimals[decimal_count, 0] = pairs
                decimals[decimal_count, 1] = start
                decimals[decimal_count, 2] = at
                decimal_count += 1
            pairs += 1
            at = _skip_blanks(text, at)
        at += 1
        lines[line, 1] = kind
        lines[line, 2] = pairs
    return pairs, decimal_count, -1


@njit(cache=True)
def add_repeats(
    starts: NDArray[np.int64], columns: NDArray[np.int32], counts: NDArray[np.float64], width: int
) -> None:
    """Merge each row's repeated columns in place. Unlike scipy's, this keeps the file's order."""
    place = np.full(width, -1, dtype=np.int64)
    kept = begin = 0
    for row in range(len(starts) - 1):
        for entry in range(begin, starts[row + 1]):
            column = columns[entry]
            if place[column] >= starts[row]:
                counts[place[column]] += counts[entry]
            else:
                place[column] = kept
                columns[kept] = column
                counts[kept] = counts[entry]
                kept += 1
        begin = starts[row + 1]
        starts[row + 1] = kept


@njit(cache=True)
def _put_number(text: NDArray[np.uint8], at: int, value: np.uint64) -> int:
    text[at] = _COLON
    end = at + 2
    rest = value // _TEN
    while rest:
        rest //= _TEN
        end += 1
    for place in range(end - 1, at, -1):
        text[place] = _ZERO + np.uint8(value % _TEN)
        value //= _TEN
    return end


@njit(cache=True)
def format_lines(
    starts: NDArray[np.int64],
    ids: NDArray[np.uint64],
    counts: NDArray[np.uint64],
    text: NDArray[np.uint8],
) -> int:
    """Write `T` lines into `text`, and return their length."""
    at = 0
    for row in range(len(starts) - 1):
        text[at] = _T
        at += 1
        for entry in range(starts[row], starts[row + 1]):
            at = _put_number(text, _put_number(text, at, ids[entry]), counts[entry])
            text[at] = _BLANK
            at += 1
        text[at] = _NEWLINE
        at += 1
    return at
