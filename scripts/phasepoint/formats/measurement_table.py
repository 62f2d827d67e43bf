"""Measurements in CSV or TSV, with a `slice` or a `region` column."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.tables import parse_table
from phasepoint.support.errors import InputError

_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}


def numbers_in(path: Path, cells: pd.DataFrame, column: str) -> NDArray[np.float64]:
    values = np.empty(len(cells))
    for row, cell in enumerate(cells[column].tolist()):
        try:
            values[row] = float(cell)
        except ValueError:
            if cell.casefold() not in _MISSING:
                raise InputError(
                    f"{path}, line {cells.index[row]}: {column} is {cell[:80]!r}, not a number."
                ) from None
            values[row] = np.nan
    return values


def _index(path: Path, cells: pd.DataFrame, key: str) -> "pd.Index[int]":
    numbers = numbers_in(path, cells, key)
    wrong = np.flatnonzero(~((numbers >= 0) & (numbers < 2**53) & (numbers == np.floor(numbers))))
    if len(wrong):
        raise InputError(
            f"{path}, line {cells.index[wrong[0]]}: {key} is {cells[key].iloc[wrong[0]]!r}, "
            "but must be a whole number, 0 or more."
        )
    index = pd.Index(numbers.astype(np.int64), dtype=int, name=key)
    if index.has_duplicates:
        repeated = index[index.duplicated()][0]
        first, second = cells.index[index == repeated][:2]
        raise InputError(
            f"{path}, lines {first} and {second}: {key} {repeated} is measured twice. "
            "Put each run in a file of its own."
        )
    return index


def read(path: Path, lines: Iterator[str], metrics: Sequence[str]) -> pd.DataFrame:
    cells = parse_table(path, lines, metrics, optional=("slice", "region"))
    if cells.empty:
        raise InputError(f"{path}: has a header but no measurements.")
    key = next((name for name in ("slice", "region") if name in cells), None)
    if key is None:
        raise InputError(
            f"{path}: has no `slice` or `region` column to say what each row measures. Add one."
        )
    values = {metric: numbers_in(path, cells, metric) for metric in metrics}
    return pd.DataFrame(values, index=_index(path, cells, key)).sort_index()
