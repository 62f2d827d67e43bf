"""Where slices begin and end, in the terms of inside/simulation.py.

One core counts instructions. Several count the passes of an address, as LoopPoint does (Sabu,
Patil, Heirman and Carlson, HPCA 2022), since waiting threads spin for as long as they must.
"""

from dataclasses import dataclass
from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
_FILE = "places.json"

Place = int | list[int] | None


@dataclass(frozen=True)
class Places:
    edges: list[Place]
    """The start of each slice, and then the end of the run."""
    operations: list[int]
    """In each slice, micro-operations."""
    threads_from: int
    """The first slice at whose start every thread exists."""

    def addresses(self) -> list[int]:
        return sorted({edge[0] for edge in self.edges if isinstance(edge, list)})


def write_places(folder: Path, places: Places) -> None:
    write_json(folder / _FILE, FORMAT_VERSION, vars(places))


def read_places(folder: Path) -> Places:
    return Places(**read_json(folder / _FILE, FORMAT_VERSION))
