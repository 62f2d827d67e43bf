"""The marker that ends each slice. `markers.txt` has one name a line."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path
from phasepoint.support.text import open_text

EXIT = "EXIT"
"""Ends the last slice, which holds the host's work after the last real marker."""
INTERVAL = "INTERVAL"
"""Ends a slice that was cut at a fixed instruction count."""
BEGIN, END = "mark:begin", "mark:end"
"""The edges of the user's region of interest."""
XPUPOINT_EXIT = "SYS_exit"

_BYTES_AT_ONCE = 2**22
_ADDRESS = re.compile(r"(?!barrier:)(.+)\+(0x[0-9a-fA-F]+)(?:/(\d+))?")
_BARRIER = re.compile(r"barrier:(.+\+0x[0-9a-f]+)@(.+\+0x[0-9a-f]+)")
_XPUPOINT_SLICE = re.compile(r"# Slice ending at kernel:? (.+) (?:call:|count) (\d+)")


def split_address(marker: str) -> tuple[str, int] | None:
    """The module and offset of a marker in host code, such as the end of an OpenMP region."""
    return (match[1], int(match[2], 16)) if (match := _ADDRESS.fullmatch(marker)) else None


def stride_of(marker: str) -> int:
    """How many executions of a marker's instruction make one pass of the marker."""
    return int(match[3] or 1) if (match := _ADDRESS.fullmatch(marker)) else 1


def split_barrier(marker: str) -> tuple[str, str] | None:
    """The addresses at which the program waits, and of the runtime's function that it calls."""
    return (match[1], match[2]) if (match := _BARRIER.fullmatch(marker)) else None


def is_graph(marker: str) -> bool:
    return marker.startswith("graph:")


def is_launch(marker: str) -> bool:
    """Whether the marker is the launch of exactly one kernel."""
    return not (
        marker in (EXIT, INTERVAL, XPUPOINT_EXIT)
        or marker.startswith(("graph:", "mark:", "barrier:"))
        or split_address(marker)
    )


def xpupoint_key(line: str) -> tuple[str, int] | None:
    """The marker and call count in the comment that XPU-Point puts before each vector."""
    if not (match := _XPUPOINT_SLICE.fullmatch(line)):
        return None
    return EXIT if match[1] == XPUPOINT_EXIT else match[1], int(match[2])


def numbered(*runs: Sequence[str]) -> tuple[list[str], list[NDArray[np.int64]]]:
    """The distinct names in the order that they come, and each run's markers as places there."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    arrays = [np.fromiter(map(numbers.__getitem__, run), np.int64, len(run)) for run in runs]
    return list(numbers), arrays


def ranks_among_equals(numbers: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each, how many like it come before."""
    counts = np.bincount(numbers)
    # NumPy sorts small integers by radix, many times faster.
    order = np.argsort(numbers.astype(np.min_scalar_type(len(counts))), kind="stable")
    ranks = np.empty(len(numbers), np.int64)
    ranks[order] = np.arange(len(numbers)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def call_counts(markers: Sequence[str]) -> list[int]:
    """For each slice, which call of its marker ends it, from 1."""
    _, (numbers,) = numbered(markers)
    return list((ranks_among_equals(numbers) + 1).tolist())


def slices_by_marker(markers: Sequence[str]) -> dict[str, list[int]]:
    slices = defaultdict(list)
    for number, marker in enumerate(markers):
        slices[marker].append(number)
    return dict(slices)


def write_markers(path: Path, markers: Sequence[str]) -> None:
    lines = {name: f"{name}\n".encode(errors="backslashreplace") for name in set(markers)}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.writelines(map(lines.__getitem__, markers))


class _Stripped(dict[str, str]):
    """Keeps one copy of each line, since millions may be the same few, long names."""

    def __missing__(self, line: str) -> str:
        return self.setdefault(line, line.strip())


def read_markers(path: Path) -> list[str]:
    """From a list of names, `slices.parquet`, or the comments in XPU-Point's vector files."""
    if path.suffix.casefold() == ".parquet":
        # The Snakefile imports this module, and has no use for Arrow.
        from phasepoint.formats.slices import read_slice_markers

        return read_slice_markers(path)
    names, commented, has_vectors = [], [], False
    seen = _Stripped()
    with open_text(path) as file:
        while lines := list(map(seen.__getitem__, file.readlines(_BYTES_AT_ONCE))):
            if all(line and not line.startswith(("#", "T:")) for line in set(lines)):
                names += lines
                continue
            commented += [key[0] for key in map(xpupoint_key, lines) if key]
            has_vectors |= any(line.startswith("T:") for line in lines)
            names += [line for line in lines if line and not line.startswith(("#", "T:"))]
            seen.clear()
    if not commented and (has_vectors or not names):
        raise InputError(
            f"{path}: names no markers. Give a file with each slice's marker on a line, or "
            "one of XPU-Point's vector files."
        )
    return commented or names
