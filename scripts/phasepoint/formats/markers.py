"""The marker that ends each slice. `markers.txt` has one name a line."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.files import write_text
from phasepoint.support.text import open_text

EXIT = "EXIT"
"""Ends the last slice, which holds the host's work after the last real marker."""
INTERVAL = "INTERVAL"
"""Ends a slice that was cut at a fixed instruction count."""
BEGIN, END = "mark:begin", "mark:end"
"""The edges of the user's region of interest."""
XPUPOINT_EXIT = "SYS_exit"

_ADDRESS = re.compile(r"(.+)\+(0x[0-9a-fA-F]+)")
_XPUPOINT_SLICE = re.compile(r"# Slice ending at kernel:? (.+) (?:call:|count) (\d+)")


def split_address(marker: str) -> tuple[str, int] | None:
    """The module and offset of a marker in host code, such as the end of an OpenMP region."""
    return (match[1], int(match[2], 16)) if (match := _ADDRESS.fullmatch(marker)) else None


def is_graph(marker: str) -> bool:
    return marker.startswith("graph:")


def is_launch(marker: str) -> bool:
    """Whether the marker is the launch of exactly one kernel."""
    return not (
        marker in (EXIT, INTERVAL, XPUPOINT_EXIT)
        or marker.startswith(("graph:", "mark:"))
        or split_address(marker)
    )


def xpupoint_key(line: str) -> tuple[str, int] | None:
    """The marker and call count in the comment that XPU-Point puts before each vector."""
    if not (match := _XPUPOINT_SLICE.fullmatch(line)):
        return None
    return EXIT if match[1] == XPUPOINT_EXIT else match[1], int(match[2])


def call_counts(markers: Sequence[str]) -> list[int]:
    """For each slice, which call of its marker ends it, from 1."""
    seen: Counter[str] = Counter()
    counts = []
    for marker in markers:
        seen[marker] += 1
        counts.append(seen[marker])
    return counts


def slices_by_marker(markers: Sequence[str]) -> dict[str, list[int]]:
    slices = defaultdict(list)
    for number, marker in enumerate(markers):
        slices[marker].append(number)
    return dict(slices)


def write_markers(path: Path, markers: Sequence[str]) -> None:
    write_text(path, "".join(f"{marker}\n" for marker in markers))


def read_markers(path: Path) -> list[str]:
    """From a list of names, or from the comments in one of XPU-Point's vector files."""
    names, commented, has_vectors = [], [], False
    with open_text(path) as file:
        for line in map(str.strip, file):
            if line.startswith("#"):
                if key := xpupoint_key(line):
                    commented.append(key[0])
            elif line.startswith("T:"):
                has_vectors = True
            elif line and not commented:
                names.append(line)
    if not commented and (has_vectors or not names):
        raise InputError(
            f"{path}: names no markers. Give a file with each slice's marker on a line, or "
            "one of XPU-Point's vector files."
        )
    return commented or names
