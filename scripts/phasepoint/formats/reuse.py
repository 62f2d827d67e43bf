"""The slices of a study of designs, and how each uses memory.

A line's age is the number of slices since its last use. Class n holds the ages above 2^(n-1), up
to 2^n. native/valgrind/reuse.c counts them.
"""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path, check_version

FORMAT_VERSION = 1
LINE_BYTES = 64
RUNGS, CLASSES = 5, 24
MOST_SLICES = 1_000_000
DRIFT = 0.01
"""By how much two counts of the same instructions may differ."""

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class Slices:
    """Each array has a row for each slice."""

    interval: int
    threads: int
    instructions: Counts
    new_lines: Counts
    reused: Counts
    """The lines that the slice uses, by the class of their age at its start."""
    younger: Counts
    """For each class, how many lines of all memory were in a lower one at that moment."""
    unit: str = "instructions"
    """What they are cut at: that, "launches" or "markers"."""

    def __len__(self) -> int:
        return len(self.instructions)


def write_slices(path: Path, slices: Slices) -> None:
    arrays = {field.name: getattr(slices, field.name) for field in fields(Slices)}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


def read_slices(path: Path) -> Slices:
    with np.load(path) as stored:
        check_version(path, stored["format_version"].item(), FORMAT_VERSION)
        arrays = {field.name: stored[field.name] for field in fields(Slices)}
    return Slices(**{name: array if array.ndim else array.item() for name, array in arrays.items()})


def read_busiest(folder: Path) -> tuple[Path, Counts]:
    """The Valgrind tool's table for the process that ran most. Instructions are in column 0."""
    tables = {
        path: np.loadtxt(path, dtype=np.int64, delimiter=",", ndmin=2)
        for path in folder.glob("*.slices")
    }
    if not tables:
        raise InputError("The program ran outside Valgrind. Name the program itself.")
    path = max(tables, key=lambda path: tables[path][:, 1].sum())
    rows = tables[path]
    # A slice has several rows if the process tried to exec in it.
    return path, np.add.reduceat(rows[:, 1:], np.flatnonzero(np.diff(rows[:, 0], prepend=-1)))


def folded(table: Counts, slices: int) -> Counts:
    """With the rows past the last slice added to it. There are fewer if the run was shorter."""
    return np.add.reduceat(table, np.arange(min(slices, len(table))))


def require_same_run(instructions: Counts, slices: Slices) -> None:
    now, before = int(instructions.sum()), int(slices.instructions.sum())
    if abs(now - before) > DRIFT * before:
        raise InputError(
            f"The program ran {now:,} instructions, and {before:,} when it was profiled, so the "
            "regions no longer lie where they were chosen. Give it a fixed seed and a fixed amount "
            "of work."
        )
