"""The vectors that another profiler wrote, as the streams and markers of a profile."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.formats.markers import EXIT, INTERVAL, read_markers
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.support.errors import InputError

MOST_LISTED = 10


def find_files(folder: Path, patterns: Mapping[str, str]) -> dict[str, Path]:
    found = {}
    for stream, pattern in patterns.items():
        matches = sorted(path for path in folder.glob(pattern) if path.is_file())
        if len(matches) != 1:
            written = matches or sorted(path for path in folder.rglob("*") if path.is_file())
            names = ", ".join(str(path.relative_to(folder)) for path in written[:MOST_LISTED])
            raise InputError(
                f"profiler.{stream}, {pattern}, must match one file in {folder}, and matches "
                f"{len(matches)}. "
                + (
                    f"The profiler wrote {names}."
                    if names
                    else "The profiler wrote nothing there: give it {output} as its folder."
                )
            )
        found[stream] = matches[0]
    return found


def import_streams(files: Mapping[str, Path]) -> list[Stream]:
    streams = []
    for name, path in files.items():
        first, *others = read_streams(path)
        if others:
            raise InputError(f"{path}: holds several streams. Give profiler.{name} a file of one.")
        streams.append(Stream(name, first.counts))
    if len({stream.slices for stream in streams}) > 1:
        sizes = " and ".join(f"{files[s.name].name} has {s.slices:,}" for s in streams)
        raise InputError(f"The CPU and GPU must be cut into the same slices, but {sizes}.")
    return streams


def import_markers(path: Path, slices: int) -> list[str]:
    """Those in XPU-Point's comments, where the file has one for each slice."""
    with suppress(InputError):
        if len(markers := read_markers(path)) == slices:
            return markers
    return [INTERVAL] * (slices - 1) + [EXIT]


def unknown_blocks(stream: Stream) -> pd.DataFrame:
    """The files do not say what code a block is."""
    columns = np.unique(stream.counts.indices)
    described = {"rank": 0, "module": "", "function": "", "offset": 0, "instructions": 0}
    ids = (columns + 1).astype(str)
    return pd.DataFrame({"stream": stream.name, "column": columns, "id": ids, **described})
