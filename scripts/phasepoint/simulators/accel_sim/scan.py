"""What one launch ran, and which lines of global memory it used, from its trace.

An instruction is a line of text: its address, the mask of its lanes, the registers that it writes,
the opcode, the registers that it reads, and then the width and the addresses of any access. Later
versions add fields after those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.reuse import Counts
from phasepoint.simulators.accel_sim.history import LINE_BYTES, READ, WRITE
from phasepoint.simulators.accel_sim.trace_file import Header, damaged, open_trace
from phasepoint.support.jit import njit

Bytes = NDArray[np.uint8]

_PIECE_OF_CODE, _PIECES = 256, 1 << 14
_BEGUN, _ENDED, _DECLARED, _LONGEST, _LOADS, _MOST_LOADS, _LANES, _BULK, _WRONG = range(9)
_GENERIC, _BULK_COPY = 4, 8
_NEWLINE, _BLANK, _DOT, _MINUS, _X = b"\n .-x"
_HASH, _B, _E, _I, _U = b"#BEiU"
_LISTED, _STRIDED = 0, 1


def _opcode(name: str) -> int:
    return int.from_bytes(name.encode()[:7], "big")


_OPCODES = {
    **dict.fromkeys(("LDG", "LDGSTS"), READ),
    "STG": WRITE,
    **dict.fromkeys(("ATOM", "ATOMG", "RED", "REDG"), READ | WRITE),
    "LD": READ | _GENERIC,
    "ST": WRITE | _GENERIC,
    **dict.fromkeys(("UTMALDG", "UTMASTG", "UTMAREDG", "UBLKCP", "UBLKRED"), _BULK_COPY),
}
_NAMES, _KINDS = tuple(map(_opcode, _OPCODES)), tuple(_OPCODES.values())


@dataclass(frozen=True)
class Launch:
    header: Header
    pieces: Counts
    """Of its kernel's code, by their place in it."""
    counts: Counts
    """The instructions of warps in each piece."""
    lanes: int
    """The instructions of threads, which Accel-Sim counts."""
    longest_warp: int
    most_loads: int
    """From global memory, in any one warp."""
    bulk_copies: bool
    """Whether it has those of Hopper's tensor memory accelerator, whose data are not followed."""


@njit(cache=True)
def _skip(text: Bytes, at: int, fields: int) -> int:
    """No step passes the end of the line."""
    for _ in range(fields):
        if text[at] == _NEWLINE:
            break
        while text[at] > _BLANK:
            at += 1
        while text[at] <= _BLANK and text[at] != _NEWLINE:
            at += 1
    return at


@njit(cache=True)
def _number(text: Bytes, at: int, base: int) -> tuple[int, int]:
    """Its value, and where the next field starts."""
    value, sign = 0, 1
    while text[at] > _BLANK:
        if text[at] == _MINUS:
            sign = -1
        elif text[at] != _X:
            value = value * base + (text[at] & 15) + 9 * (text[at] >> 6)
        at += 1
    while text[at] <= _BLANK and text[at] != _NEWLINE:
        at += 1
    return sign * value, at


@njit(cache=True)
def _kind(text: Bytes, at: int) -> int:
    name, last = 0, at + 7
    while text[at] > _BLANK and text[at] != _DOT and at < last:
        name = name << 8 | text[at]
        at += 1
    for known in range(len(_NAMES)):
        if name == _NAMES[known]:
            return _KINDS[known]
    return 0


@njit(cache=True)
def _words_of_a_lane(text: Bytes, at: int) -> int:
    """Accel-Sim trusts the bits in the opcode, as in LDG.E.128, over the width in the trace."""
    while text[at] > _BLANK:
        at += 1
        if text[at - 1] == _DOT:
            at += text[at] == _U
            bits = 0
            while 48 <= text[at] < 58:
                bits = 10 * bits + text[at] - 48
                at += 1
            if bits:
                return min(max(bits // 32, 1), 8)
    return 1


@njit(cache=True)
def _scan(
    text: Bytes, leading: int, window: tuple[int, int], code: Counts, sums: Counts, found: Counts
) -> int:
    """Adds to `code` and `sums`. Returns how many rows of `found` it filled with accesses."""
    at = used = 0
    while at < len(text):
        first = text[at]
        if first == _HASH:
            sums[_BEGUN] += text[at + 1] == _B
            sums[_ENDED] += text[at + 1] == _E
        elif first == _I:
            declared, at = _number(text, _skip(text, at, 2), 10)
            sums[_DECLARED] += declared
            sums[_LONGEST] = max(sums[_LONGEST], declared)
            sums[_LOADS] = 0
        # An address is hexadecimal, but `cluster` starts a line too.
        elif 48 <= first < 58 or (97 <= first < 103 and text[at + 1] < 103):
            address, at = _number(text, _skip(text, at, leading), 16)
            code[address // _PIECE_OF_CODE % _PIECES] += 1
            mask, at = _number(text, at, 16)
            lanes = 0
            for lane in range(32):
                lanes += mask >> lane & 1
            sums[_LANES] += lanes
            written, at = _number(text, at, 10)
            at = _skip(text, at, written)
            sums[_WRONG] += text[at] == _NEWLINE
            kind = _kind(text, at)
            sums[_BULK] += kind == _BULK_COPY
            if kind & (READ | WRITE) and lanes:
                words = (1 << _words_of_a_lane(text, at)) - 1
                read, at = _number(text, _skip(text, at, 1), 10)
                width, at = _number(text, _skip(text, at, read), 10)
                layout, at = _number(text, at, 10)
                address, at = _number(text, at, 16)
                step, start = 0, used
                if not width or (kind & _GENERIC and window[0] <= address < window[1]):
                    lanes = 0
                sums[_LOADS] += kind & READ if lanes else 0
                sums[_MOST_LOADS] = max(sums[_MOST_LOADS], sums[_LOADS])
                for lane in range(lanes):
                    if lane and layout == _LISTED:
                        address, at = _number(text, at, 16)
                    elif lane:
                        if lane == 1 or layout != _STRIDED:
                            step, at = _number(text, at, 10)
                        address += step
                    line = address // LINE_BYTES
                    if used == start or found[used - 1, 0] != line:
                        found[used, 0], found[used, 1], found[used, 2] = line, 0, kind
                        used += 1
                    found[used - 1, 1] |= (words << address % LINE_BYTES // 4) & 0xFFFFFFFF
        while text[at] != _NEWLINE:
            at += 1
        at += 1
    return used


def scan(path: Path, use: Callable[[Counts], None]) -> Launch:
    """`use` gets the accesses in order, in rows of a line, a mask of its words, and the kind."""
    header, pieces = open_trace(path)
    code, sums = np.zeros(_PIECES, np.int64), np.zeros(_WRONG + 1, np.int64)
    for piece in pieces:
        if piece and not piece.endswith(b"\n"):
            raise damaged(path, "its last line is not whole")
        # A line of text has up to 32 accesses. Pages that stay unused cost nothing.
        found = np.empty((32 * piece.count(b"\n"), 3), np.int64)
        text = np.frombuffer(piece, np.uint8)
        use(found[: _scan(text, header.leading_fields, header.window, code, sums, found)])
    if not sums[_BEGUN] == sums[_ENDED] == header.blocks:
        raise damaged(path, f"it holds {sums[_ENDED]:,} of its {header.blocks:,} thread blocks")
    if sums[_WRONG] or not 0 < code.sum() == sums[_DECLARED]:
        whole = code.sum() - sums[_WRONG]
        raise damaged(path, f"it holds {whole:,} of its {sums[_DECLARED]:,} instructions")
    used = np.flatnonzero(code)
    lanes, longest, loads, bulk = sums[[_LANES, _LONGEST, _MOST_LOADS, _BULK]].tolist()
    return Launch(header, used, code[used], lanes, longest, loads, bulk > 0)
