"""`blocks.csv.gz` says what code each column of a stream is; `profile.json`, how it was made."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats import slices
from phasepoint.formats.tables import from_cell, to_cell
from phasepoint.support.files import atomic_path, check_version, read_json, write_json
from phasepoint.support.text import open_bytes

FORMAT_VERSION = 1
_MOST_LISTED_SLICES = 100_000
_TEXT = ("module", "function")


@dataclass(frozen=True)
class ProfileNotes:
    slices: int
    interval: int | None
    ranks: int
    share_left_out: float
    """Of the CPU's instructions, in processes that passed no marker."""
    marker_ns: list[int] | NDArray[np.int64]
    """When each slice ended in the profiled run, from its start."""
    threads: int | None = None
    """How many did real work, in all processes. None where the profiler did not say."""
    sampling: str | None = None
    """How a native profile was sampled: `counters`, `clock` or `ptrace`. None for exact counts."""
    samples: int | None = None
    why_uncounted: str | None = None
    """The error after which the GPU's profiler counted nothing more."""

    @property
    def cpu_unit(self) -> str:
        """What the CPU's vectors hold. Sampled instructions are estimates."""
        return "CPU time" if self.sampling in ("clock", "ptrace") else "instructions"


def write_blocks(path: Path, blocks: pd.DataFrame) -> None:
    cells = {column: blocks[column].astype("category").map(to_cell) for column in _TEXT}
    with atomic_path(path) as scratch:
        blocks.assign(**cells, format_version=FORMAT_VERSION).to_csv(
            scratch, index=False, compression={"method": "gzip", "mtime": 0, "compresslevel": 3}
        )


def read_blocks(path: Path) -> pd.DataFrame:
    with open_bytes(path) as file:
        table = pd.read_csv(file, dtype=dict.fromkeys((*_TEXT, "id"), str), keep_default_na=False)
    check_version(path, int(table.pop("format_version").max()), FORMAT_VERSION)
    return table.assign(**{column: table[column].map(from_cell) for column in _TEXT})


def write_notes(path: Path, notes: ProfileNotes) -> None:
    """A long run's `marker_ns` is only in `slices.parquet`."""
    listed = notes.marker_ns if len(notes.marker_ns) <= _MOST_LISTED_SLICES else []
    fields = asdict(replace(notes, marker_ns=[])) | {"marker_ns": np.asarray(listed).tolist()}
    write_json(path, FORMAT_VERSION, fields)


def read_notes(path: Path) -> ProfileNotes:
    return ProfileNotes(**read_json(path, FORMAT_VERSION))


def read_timed_notes(path: Path) -> ProfileNotes:
    """With `marker_ns`, however long the run."""
    notes, table = read_notes(path), path.with_name(slices.FILE)
    if notes.slices > _MOST_LISTED_SLICES and not len(notes.marker_ns) and table.is_file():
        return replace(notes, marker_ns=slices.read_slice_ends(table))
    return notes


def notes_beside(path: Path) -> ProfileNotes | None:
    """Those of the profile in whose folder the file lies, if `aggregate` wrote there."""
    ours = all(path.with_name(name).is_file() for name in ("profile.json", "blocks.csv.gz"))
    return read_notes(path.with_name("profile.json")) if ours else None
