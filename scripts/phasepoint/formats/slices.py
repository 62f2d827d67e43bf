"""`slices.parquet`: the marker that ends each slice, and what else the profile knows of it."""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from phasepoint.formats.long_tables import Columns, read_long_table, read_parquet, write_long_table
from phasepoint.formats.markers import numbered
from phasepoint.support.errors import InputError

FILE = "slices.parquet"
COPY_COLUMNS = ("copies", "copy_bytes", "copy_ns")
UNCOUNTED_MODULE = "uncounted"
"""In `blocks.csv.gz`, that of the kernels whose time stands in for their instructions."""


class Counted(IntEnum):
    """How a slice got its GPU vector. It is 0 for one that launches nothing."""

    MEASURED = 1
    INFERRED = 2
    NOT = 3


def write_slices(
    path: Path, markers: Sequence[str], end_ns: NDArray[np.int64], more: Columns
) -> None:
    """`end_ns` is empty for a profile that has no times."""
    names, (numbers,) = numbered(markers)
    names = [name.encode(errors="backslashreplace").decode() for name in names]
    columns = {"marker": pa.DictionaryArray.from_arrays(numbers.astype(np.int32), names)}
    write_long_table(path, columns | ({"end_ns": end_ns} if len(end_ns) else {}) | dict(more))


def read_slice_markers(path: Path) -> list[str]:
    table = read_parquet(path, lambda name: name == "marker")
    if not table.num_columns or not table.num_rows or table["marker"].null_count:
        raise InputError(f"{path}: needs a column `marker`, with a name in each row.")
    markers: list[str] = []
    # One copy of each name serves all its slices.
    for chunk in table["marker"].dictionary_encode().unify_dictionaries().chunks:
        names = np.array([str(name) for name in chunk.dictionary.to_pylist()], object)
        markers += names[chunk.indices.to_numpy()].tolist()
    return markers


def read_slice_ends(path: Path) -> NDArray[np.int64]:
    columns = read_long_table(path, lambda name: name == "end_ns") or {}
    return columns.get("end_ns", np.zeros(0, np.int64))


def columns_beside(markers: Path | None, slices: int, *names: str) -> Columns:
    """Those that `aggregate` wrote with this file of markers. Any that it did not are left out."""
    path = markers and (markers if markers.suffix == ".parquet" else markers.with_name(FILE))
    columns = (path and read_long_table(path, names.__contains__)) or {}
    return {name: column for name, column in columns.items() if len(column) == slices}


def host_calls(path: Path, markers: Sequence[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The markers as the host passes them, with a graph as one; and each slice's place in those."""
    if not (columns := columns_beside(path, len(markers), "graph", "place")):
        return list(markers), np.arange(len(markers))
    firsts = np.flatnonzero(columns["place"] == 0)
    pairs = zip(firsts.tolist(), columns["graph"][firsts].tolist(), strict=True)
    passed = [f"graph:{graph - 1}" if graph else markers[at] for at, graph in pairs]
    return passed, np.cumsum(columns["place"] == 0) - 1
