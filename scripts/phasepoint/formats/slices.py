"""`slices.parquet`: the marker that ends each slice, and when it did in the profiled run."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from phasepoint.formats.long_tables import read_long_table, read_parquet, write_long_table
from phasepoint.formats.markers import numbered
from phasepoint.support.errors import InputError

FILE = "slices.parquet"


def write_slices(path: Path, markers: Sequence[str], end_ns: NDArray[np.int64]) -> None:
    """`end_ns` is empty for a profile that has no times."""
    names, (numbers,) = numbered(markers)
    names = [name.encode(errors="backslashreplace").decode() for name in names]
    columns = {"marker": pa.DictionaryArray.from_arrays(numbers.astype(np.int32), names)}
    write_long_table(path, columns | ({"end_ns": end_ns} if len(end_ns) else {}))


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
