"""ChampSim's trace: 64 bytes for each instruction, raw or packed (inc/trace_instruction.h)."""

from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Literal, cast
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from phasepoint.support.errors import InputError

RECORD = np.dtype(
    [
        ("address", "<u8"),
        ("is_branch", "u1"),
        ("taken", "u1"),
        ("written", "u1", 2),
        ("read", "u1", 4),
        ("stores", "<u8", 2),
        ("loads", "<u8", 4),
    ]
)
Records = NDArray[np.void]
STACK_POINTER, FLAGS, INSTRUCTION_POINTER = 6, 25, 26
BLOCK = 1 << 14
"""The most records that are read at once."""
Format = Literal["xz", "gz", "bz2"]
_MAGIC: dict[Format, bytes] = {"xz": b"\xfd7zXZ\0", "gz": b"\x1f\x8b\x08", "bz2": b"BZh"}


def compression(path: Path) -> Format | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for name, magic in _MAGIC.items() if start.startswith(magic)), None)


def new_trace(path: Path) -> BufferedIOBase:
    """Packed lightly, as xz would take longer than the program's run."""
    return cast(BufferedIOBase, xopen(path, "wb", compresslevel=1, threads=0, format="gz"))


def store(blocks: Iterator[Records], folder: Path) -> Path:
    with new_trace(path := folder / uuid4().hex) as file:
        file.writelines(block.view(np.uint8).data for block in blocks)
    return path


def blocks_in(file: BufferedIOBase) -> Iterator[Records]:
    while size := file.readinto(block := np.empty(BLOCK * RECORD.itemsize, np.uint8).data):
        if size % RECORD.itemsize:
            raise EOFError("it ends within an instruction")
        yield np.frombuffer(block[:size], RECORD)


def _is_plausible(block: Records) -> bool:
    flags = block["is_branch"] | block["taken"]
    return bool(flags.max() <= 1 and np.count_nonzero(block["address"]) >= 0.99 * len(block))


def _unpacked(path: Path) -> Iterator[Records]:
    packed = compression(path)
    with xopen(path, "rb", threads=0, format=packed) if packed else path.open("rb") as file:
        try:
            yield from blocks_in(cast(BufferedIOBase, file))
        except Exception as error:  # each library that unpacks has errors of its own
            raise InputError(
                f"{path}: is cut off, damaged or no ChampSim trace ({error}). Copy it or record "
                "it again."
            ) from None


def read_trace(path: Path) -> Iterator[Records]:
    count = 0
    for block in _unpacked(path):
        if not _is_plausible(block):
            raise InputError(
                f"{path}: from instruction {count:,} on, this is not a ChampSim trace of 64 bytes "
                "an instruction, raw or in xz, gz or bz2. CloudSuite's, of 96 bytes, are not read."
            )
        count += len(block)
        yield block
    if not count:
        raise InputError(f"{path}: holds no instructions.")


def cut_at(blocks: Iterator[Records], places: Iterator[int]) -> Iterator[tuple[int, Records]]:
    """The same records, in pieces that cross none of the rising places. Each has its start."""
    start, place = 0, next(places, None)
    for block in blocks:
        while len(block):
            while place is not None and place <= start:
                place = next(places, None)
            piece = block if place is None else block[: place - start]
            yield start, piece
            start, block = start + len(piece), block[len(piece) :]
