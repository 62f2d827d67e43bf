"""Read the counts trace of one process (native/common/counts.h writes it)."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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


@dataclass(frozen=True)
class Counts:
    """Block `block[i]` ran `executions[i]` times in the process's slice `slice[i]`."""

    path: Path
    token: int | None
    """None if the process passed no marker."""
    blocks: pd.DataFrame
    slices: int
    slice: NDArray[np.int64]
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
    position, kind = 12, None
    try:
        while position < len(data):
            kind, size = struct.unpack_from("<II", data, position)
            position += 8 + size
            records[kind].append(data[position - size : position])
        if kind != END or position != len(data):
            raise damaged
        return _decode(path, records if with_slices else records | {SLICE: []})
    except (struct.error, KeyError, IndexError, ValueError) as error:
        raise damaged from error


def _decode(path: Path, records: dict[int, list[memoryview]]) -> Counts:
    names = np.array([str(name, "utf-8", "replace") for name in records[NAME]], dtype=object)
    blocks = pd.DataFrame(np.frombuffer(b"".join(records[BLOCK]), _BLOCK))
    for column in ("module", "function"):
        blocks[column] = names[blocks[column]]
    numbers = np.array([int.from_bytes(body[:8], "little") for body in records[SLICE]], np.int64)
    entries = np.frombuffer(b"".join(body[8:] for body in records[SLICE]), _ENTRY)
    if len(entries) and entries["block"].max() >= len(blocks):
        raise IndexError("a block that the trace does not describe")
    lengths = [(len(body) - 8) // _ENTRY.itemsize for body in records[SLICE]]
    return Counts(
        path=path,
        token=int.from_bytes(records[PROCESS][0], "little") if records[PROCESS] else None,
        blocks=blocks,
        slices=int(numbers.max(initial=-1)) + 1,
        slice=np.repeat(numbers, lengths),
        block=entries["block"],
        executions=entries["executions"],
        thread_blocks=list(dict(struct.unpack("<QQ", body) for body in records[THREAD]).values()),
    )
