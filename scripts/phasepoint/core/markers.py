"""The marker that ends each slice. `markers.txt` has one name a line."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from xopen import xopen

from phasepoint.core.files import write_text

EXIT = "EXIT"
"""Ends the last slice, which holds the host's work after the last real marker."""


def call_counts(markers: Sequence[str]) -> list[int]:
    """For each slice, which call of its marker ends it, from 1."""
    seen: Counter[str] = Counter()
    counts = []
    for marker in markers:
        seen[marker] += 1
        counts.append(seen[marker])
    return counts


def write_markers(path: Path, markers: Sequence[str]) -> None:
    write_text(path, "".join(f"{marker}\n" for marker in markers))


def read_markers(path: Path) -> list[str]:
    with xopen(path, "rt", encoding="utf-8-sig") as lines:
        return [name for line in lines if (name := line.strip())]
