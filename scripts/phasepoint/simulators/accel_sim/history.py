"""What a run did to memory before a region, as its capture keeps it.

Each sector has the times of its last read and its last write, as in the memory timestamp record of
Barr, Pan, Zhang and Asanović (ISPASS 2005). Replayed in that order, they fill any cache.
"""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from phasepoint.formats.reuse import Counts
from phasepoint.support.files import check_version

FORMAT_VERSION = 1
LINE_BYTES, SECTORS = 128, 4
READ, WRITE = 1, 2
# Real caches are not fully associative, so they keep some older lines too.
REACH = 2
LANES_FILE = "lanes.npy"
"""In the profile of a trace, with what `History.lanes` would be for each launch."""
_FILE = "history.npz"


@dataclass(frozen=True)
class History:
    """Time counts the accesses from 1. The lines are in the order of their last use."""

    lines: Counts
    times: Counts
    """For each line, for reading and writing, and for each sector. It is 0 for never."""
    words: Counts
    """For each line, a mask of the 4-byte words that were read, and one of those written."""
    copies: Counts
    """A row of time, address and size for each copy to the GPU, in order."""
    shared: Counts
    """For each line, whether the region uses it."""
    fresh_lines: int
    """The region's other lines."""
    unknown_lines: int
    """Those of them that it reads, if launches that were not traced may have used them."""
    partial: bool
    """Whether some accesses were not followed."""
    lanes: int
    binary_version: int
    stream: int
    """These three are of the region's launch."""

    def leaves_doubt(self, l2_bytes: int) -> bool:
        """Whether a cache of this size could hold lines of the region that are not recorded."""
        has_room = len(self.lines) < REACH * l2_bytes // LINE_BYTES
        return has_room and self.unknown_lines > 0


def write_history(folder: Path, history: History) -> None:
    arrays = {field.name: getattr(history, field.name) for field in fields(History)}
    np.savez_compressed(folder / _FILE, format_version=FORMAT_VERSION, **arrays)


def read_history(folder: Path) -> History:
    with np.load(folder / _FILE) as stored:
        check_version(folder / _FILE, stored["format_version"].item(), FORMAT_VERSION)
        arrays = {field.name: stored[field.name] for field in fields(History)}
    return History(**{name: a if a.ndim else a.item() for name, a in arrays.items()})
