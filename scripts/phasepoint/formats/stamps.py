"""The stamps that each process of a run leaves: which markers it passed, and when."""

from bisect import bisect_left
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.errors import InputError
from phasepoint.support.files import check_version

FORMAT_VERSION = 1
# A stamp holds its source's number. Those below 8 are taken, and the range of any other says how
# to treat it: from 64, all ranks pass its markers together; from 128, each one launches a kernel.
COLLECTIVE_SOURCES = [5, *range(64, 128)]
LAUNCH_SOURCES = [3, 4, 6, *range(128, 256)]

HEADER = np.dtype(
    [
        ("magic", "S8"),
        ("version", "<u4"),
        ("rank", "<i4"),
        ("announced", "<u4"),
        ("pid", "<i4"),
        ("", "V8"),
    ]
)
STAMP = np.dtype(
    [("tag", "<u4"), ("launch", "<u4"), ("wall_ns", "<i8"), ("tsc_ticks", "<i8"), ("cycles", "<i8")]
)
KERNEL_TIME = np.dtype([("launch", "<u4"), ("gpu_ns", "<i8")])
WORK = np.dtype(
    [("tag", "<u4"), ("launch", "<u4")] + [(n, "<i8") for n in ("node", "start", "gpu_ns", "size")]
)
Records = NDArray[np.void]
NAME_BITS = 0xFFFFFF
_PAGE = 4096


class WorkKind(IntEnum):
    """Of a record of the device's work, in the place of a stamp's source."""

    KERNEL = 1
    COUNTED = 2
    COPY = 3
    FILL = 4
    STOPWATCH = 5


@dataclass(frozen=True)
class Process:
    token: int
    pid: int
    rank: int
    """In MPI; -1 outside it."""
    start: Records
    """One stamp."""
    exit: Records
    """One stamp, or none after an exec or a kill."""
    stamps: Records
    """One for each marker. Stamp i ends the process's slice i."""
    names: list[str]
    kernel_times: Records
    announced: str | None
    """The last kernel that was about to start."""
    work: Records
    """What the device did: everything in a profile, and the kernels of graphs in a timing run."""
    unopened: "Process | None" = None
    """If each kernel of a graph was given a stamp, the process as it was recorded."""
    host_calls: NDArray[np.int64] | None = None
    """For each stamp, the one of `unopened` that it came from."""

    @property
    def first_slices(self) -> NDArray[np.int64]:
        """For each slice that the process cut itself, its last included, where it begins now."""
        cut = np.arange(len((self.unopened or self).stamps) + 1)
        return cut if self.host_calls is None else np.searchsorted(self.host_calls, cut)

    @property
    def markers(self) -> list[str]:
        return list(np.array(self.names, object)[self.stamps["tag"] & NAME_BITS])

    @property
    def last_marker(self) -> str:
        return self.names[int(self.stamps["tag"][-1]) & NAME_BITS]

    @property
    def sources(self) -> NDArray[np.uint32]:
        """The number of each stamp's source."""
        return np.asarray(self.stamps["tag"] >> 24)

    @property
    def launches(self) -> NDArray[np.int64]:
        """The stamps that launch a kernel."""
        return np.flatnonzero(np.isin(self.sources, LAUNCH_SOURCES))


def _records(path: Path, kind: np.dtype[np.void]) -> Records:
    return np.fromfile(path, kind) if path.exists() else np.empty(0, kind)


def _mapped(path: Path, kind: np.dtype[np.void]) -> Records:
    """For a long file that most readers have no use for."""
    count = path.stat().st_size // kind.itemsize if path.exists() else 0
    return np.memmap(path, kind, "r", shape=count) if count else np.empty(0, kind)


def read_process(path: Path) -> Process | None:
    """None if the process has not stamped its start yet."""
    records = _records(path, STAMP)
    used = records["wall_ns"] != 0
    used[:1] = False
    if not used.any():
        return None
    header = records[:1].view(HEADER)[0]
    if header["magic"] != b"PPMARKS":
        raise InputError(f"{path}: is not a file of phasepoint's stamps. Run the program again.")
    check_version(path, int(header["version"]), FORMAT_VERSION)
    # Read after the stamps: a running process writes each name before its first stamp.
    text = path.with_suffix(".names").read_text(encoding="utf-8", errors="replace")
    # markers.txt has a name a line.
    names = [" ".join(name.split()) for name in text.split("\0")[:-1]]
    if (records["tag"][used] & NAME_BITS).max() >= len(names):
        raise InputError(f"{path.with_suffix('.names')}: is cut short. Run the program again.")
    marks = used & (records["tag"] >> 24 != 0)
    own = records[used & ~marks]
    return Process(
        token=int(path.stem),
        pid=int(header["pid"]),
        rank=int(header["rank"]),
        start=own[:1],
        exit=own[1:],
        stamps=records.compress(marks),
        names=names,
        kernel_times=_records(path.with_suffix(".kernels"), KERNEL_TIME),
        announced=names[header["announced"]] if header["announced"] else None,
        work=_mapped(path.with_suffix(".device"), WORK),
    )


def count_markers(path: Path) -> int:
    """How many a running process has passed. It reads a few records, however long the file is."""
    with path.open("rb", buffering=0) as file:

        def stamp(number: int) -> np.void:
            file.seek(number * STAMP.itemsize)
            return np.frombuffer(file.read(STAMP.itemsize), STAMP)[0]  # type: ignore[no-any-return]

        # Markers start on the second page. The exit and unused records, after them, have source 0.
        places = range(_PAGE // STAMP.itemsize, path.stat().st_size // STAMP.itemsize)
        return bisect_left(places, True, key=lambda number: stamp(number)["tag"] >> 24 == 0)


def read_processes(folder: Path) -> list[Process]:
    return [process for path in sorted(folder.glob("*.marks")) if (process := read_process(path))]
