"""One launch's trace as text, whether it is stored as .traceg, .traceg.xz or .tracez."""

import io
import math
import re
import struct
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from phasepoint.support.errors import InputError
from phasepoint.support.text import open_bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE_BYTES = 1 << 22
_FIELD = re.compile(rb"^-([a-z_ ]+?) = (.*?)\r?$", re.MULTILINE)
_MOST_HEADER_BYTES = 1 << 20


@dataclass(frozen=True)
class Header:
    kernel: str
    blocks: int
    leading_fields: int
    """Before each instruction's address: its block and warp in old traces, and its source line."""
    binary_version: int
    stream: int
    window: tuple[int, int]
    """The generic addresses that stand for shared and local memory."""


def damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path}: is cut short or damaged ({how}). Copy it or trace it again.")


def _header(path: Path, start: bytes) -> Header:
    text = start[: start.find(b"\n#") + 1]
    fields = {key.decode(): value.decode(errors="replace") for key, value in _FIELD.findall(text)}
    try:
        old = float(fields.get("accelsim tracer version", 0)) < 3
        shared = int(fields.get("shmem base_addr", "0"), 16)
        local = int(fields.get("local mem base_addr", "0"), 16)
        return Header(
            fields["kernel name"],
            math.prod(map(int, fields["grid dim"].strip("() ").split(","))),
            4 * old + int(fields.get("enable lineinfo", 0)),
            int(fields["binary version"]),
            int(fields.get("cuda stream id", 0)),
            # Without the two bases, Accel-Sim takes every generic address for shared memory.
            (shared, local + (1 << 14)) if shared and local else (0, sys.maxsize),
        )
    except (KeyError, ValueError):
        raise damaged(path, "its header is not whole") from None


def _text_pieces(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        while piece := file.read(PIECE_BYTES):
            yield piece + file.readline(PIECE_BYTES)


def _numbers(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))


def _tracez_text(file: BinaryIO) -> Iterator[bytes]:
    """A header, a zstd dictionary, each warp's frames, an index of the blocks, and its place."""
    header = file.read(_MOST_HEADER_BYTES).partition(b"\0")[0]
    yield header
    file.seek(len(header) + 1)
    size, _ = _numbers(file, "II")
    dictionary = zstd.ZstdDict(file.read(size)).as_digested_dict if size else None
    file.seek(-8, io.SEEK_END)
    file.seek(_numbers(file, "Q")[0])
    index = io.BytesIO(file.read())
    for _ in range(_numbers(index, "I")[0]):
        yield b"#BEGIN_TB\n"
        for _ in range(_numbers(index, "11I")[-1]):
            instructions, frames, start = _numbers(index, "IIQ")
            index.seek(4 * frames, io.SEEK_CUR)
            file.seek(start + 8)
            yield b"insts = %d\n" % instructions
            for _ in range(frames):
                yield zstd.decompress(file.read(_numbers(file, "I")[0]), dictionary) + b"\n"
        yield b"#END_TB\n"


def _tracez_pieces(path: Path) -> Iterator[bytes]:
    piece = bytearray()
    with path.open("rb") as file:
        try:
            for text in _tracez_text(file):
                piece += text
                if len(piece) >= PIECE_BYTES:
                    yield bytes(piece)
                    piece.clear()
        except (struct.error, zstd.ZstdError, OSError, ValueError, OverflowError):
            raise damaged(path, "its index does not fit its contents") from None
    yield bytes(piece)


def open_trace(path: Path) -> tuple[Header, Iterator[bytes]]:
    """The text comes in pieces that end with a line."""
    pieces = _tracez_pieces(path) if path.suffix == ".tracez" else _text_pieces(path)
    first = next(pieces, b"")
    return _header(path, first), chain([first], pieces)
