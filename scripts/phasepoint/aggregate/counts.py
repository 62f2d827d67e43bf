"""Read the counts trace of one process (native/common/counts.h writes it)."""

import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.support.errors import InputError
from phasepoint.support.files import check_version

FORMAT_VERSION = 1
NAME, BLOCK, SLICE, PROCESS, END, THREAD = range(1, 7)
HAS_PAUSE, JUMPS_BACK = 1, 2

_BLOCK = np.dtype(
    [("module", "<u4"), ("function", "<u4"), ("offset", "<i8")]
    + [(name, "<u4") for name in ("bytes", "instructions", "flags", "loop_bytes")]
)
_ENTRY = np.dtype([("block", "<u4"), ("executions", "<u8")])
_HEAD = struct.Struct("<II")
_RECORDS_AT_ONCE = 2**9


@dataclass(frozen=True)
class Counts:
    """Block `block[i]` ran `executions[i]` times in the process's slice `slice[i]`."""

    path: Path
    token: int | None
    """None if the process passed no marker."""
    blocks: pd.DataFrame
    slices: int
    slice: NDArray[np.int32]
    block: NDArray[np.uint32]
    executions: NDArray[np.uint64]
    thread_blocks: list[int]
    """About how many blocks each thread ran. Empty if the profiler does not say."""

    def block_totals(self) -> NDArray[np.float64]:
        """The instructions that each block executed."""
        executions = np.bincount(self.block, self.executions, len(self.blocks))
        return np.asarray(executions * self.blocks["instructions"].to_numpy())


def read_trace_blocks(path: Path) -> pd.DataFrame:
    """The blocks that ran, without the cost of reading how often."""
    return read_counts(path, with_slices=False).blocks


def each_slice(path: Path) -> Iterator[tuple[int, NDArray[np.void]]]:
    """Each slice's number and entries in turn, from a trace that `read_counts` has taken."""
    with path.open("rb") as file:
        file.seek(12)
        while head := file.read(8):
            kind, size = struct.unpack("<II", head)
            body = file.read(size)
            if kind == SLICE:
                yield int.from_bytes(body[:8], "little"), np.frombuffer(body, _ENTRY, offset=8)


def read_counts(path: Path, with_slices: bool = True) -> Counts:
    # Mapped, so that slices that are not wanted take no memory.
    mapped = not with_slices and path.stat().st_size
    data = np.memmap(path, mode="r").data if mapped else memoryview(path.read_bytes())
    damaged = InputError(
        f"{path}: the trace is cut short or damaged. The process was killed or the disk was "
        "full; profile it again."
    )
    if len(data) < 12 or bytes(data[:8]) != b"PPCOUNTS":
        raise damaged
    check_version(path, int.from_bytes(data[8:12], "little"), FORMAT_VERSION)
    records: dict[int, list[memoryview]] = {kind: [] for kind in range(NAME, THREAD + 1)}
    position, end, kind, starts = 12, len(data), None, array("q")
    try:
        while position < end:
            kind, size = _HEAD.unpack_from(data, position)
            if kind != SLICE:
                records[kind].append(data[position + 8 : position + 8 + size])
            elif with_slices:
                starts.append(position)
            position += 8 + size
        if kind != END or position != end:
            raise damaged
        return _decode(path, records, np.frombuffer(data, np.uint8), np.asarray(starts))
    except (struct.error, KeyError, IndexError, ValueError) as error:
        raise damaged from error


def _words(data: NDArray[np.uint8], kind: str, places: NDArray[np.int64]) -> NDArray[Any]:
    """The numbers of this kind that start at these bytes."""
    count = len(data) - np.dtype(kind).itemsize + 1
    return np.asarray(np.ndarray(count, kind, data, strides=(1,))[places])


def _decode(
    path: Path,
    records: dict[int, list[memoryview]],
    data: NDArray[np.uint8],
    starts: NDArray[np.int64],
) -> Counts:
    """`starts` are where the slices' records lie in `data`."""
    names = np.array([str(name, "utf-8", "replace") for name in records[NAME]], dtype=object)
    blocks = pd.DataFrame(np.frombuffer(b"".join(records[BLOCK]), _BLOCK))
    for column in ("module", "function"):
        blocks[column] = names[blocks[column]]
    numbers = _words(data, "<u8", starts + 8)
    lengths, rest = np.divmod(_words(data, "<u4", starts + 4).astype(int) - 8, _ENTRY.itemsize)
    if rest.any() or numbers.max(initial=0) >= 2**31:
        raise ValueError("a slice's record that no profiler writes")
    firsts = np.r_[0, np.cumsum(lengths)]
    block, executions = np.empty(firsts[-1], np.uint32), np.empty(firsts[-1], np.uint64)
    for at in range(0, len(starts), _RECORDS_AT_ONCE):
        part = slice(at, min(at + _RECORDS_AT_ONCE, len(starts)))
        own = slice(firsts[at], firsts[part.stop])
        places = np.repeat(starts[part] + 16 - _ENTRY.itemsize * firsts[part], lengths[part])
        places += _ENTRY.itemsize * np.arange(own.start, own.stop)
        block[own], executions[own] = _words(data, "<u4", places), _words(data, "<u8", places + 4)
    if len(block) and block.max() >= len(blocks):
        raise IndexError("a block that the trace does not describe")
    return Counts(
        path=path,
        token=int.from_bytes(records[PROCESS][0], "little") if records[PROCESS] else None,
        blocks=blocks,
        slices=int(numbers.max()) + 1 if len(numbers) else 0,
        slice=np.repeat(numbers.astype(np.int32), lengths),
        block=block,
        executions=executions,
        thread_blocks=list(dict(struct.unpack("<QQ", body) for body in records[THREAD]).values()),
    )
