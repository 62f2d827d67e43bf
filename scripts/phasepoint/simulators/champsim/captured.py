"""The files of a captured region."""

from pathlib import Path

REGION, CHECK = "region", "check"
LENGTHS = "lengths.json"
"""Has the region's `instructions`, and the `warmups` of its traces."""


def trace_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.champsimtrace.gz"
