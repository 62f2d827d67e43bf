"""Measurements in CSV, TSV or Parquet, with a `slice` or a `region` column."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.column_kinds import column_kind, counts_events, duration_column
from phasepoint.formats.differences import AGREEMENT, START_UP, SURPLUS, is_about_differences
from phasepoint.formats.kinds import Count, Kind, Unknown, Unreadable
from phasepoint.formats.long_tables import read_long_table
from phasepoint.formats.statistics import Measurements
from phasepoint.formats.tables import Cells, column_key, parse_table
from phasepoint.support.errors import InputError

_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_KEYS = ("slice", "region")
_NOT_MEASURED = re.compile(
    r"(first|last)_slice|weight|multiplier|format_version|(cluster|region)_?number"
)

KindOfColumn = Callable[[str, Collection[str]], Kind | None]


def numbers_in(path: Path, cells: pd.DataFrame, column: str) -> NDArray[np.float64]:
    if pd.api.types.is_numeric_dtype(cells[column]):
        return cells[column].to_numpy(np.float64)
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
    if cells[key].dtype.kind == "i" and np.array_equal(cells[key], np.arange(len(cells))):
        return pd.RangeIndex(len(cells), name=key)
    numbers = numbers_in(path, cells, key)
    wrong = np.flatnonzero(~((numbers >= 0) & (numbers < 2**53) & (numbers == np.floor(numbers))))
    if len(wrong):
        raise InputError(
            f"{path}, line {cells.index[wrong[0]]}: {key} is {str(cells[key].iloc[wrong[0]])!r}, "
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


def _long_cells(
    path: Path, required: Sequence[str], asked: Sequence[str], only: bool
) -> Cells | None:
    """Those of a table that needs none of the care that a typed or saved one does."""
    spelling = {column_key(name): name for name in asked}
    columns = read_long_table(path, lambda name: not only or column_key(name) in spelling)
    if columns is None:
        return None
    kept = {spelling.get(column_key(name), name): column for name, column in columns.items()}
    if missing := [name for name in required if name not in kept]:
        found = ", ".join(read_long_table(path) or ())[:300]
        raise InputError(f"{path}: has no column {', '.join(missing)}. Line 1 has: {found}.")
    cells = pd.DataFrame(kept, copy=False)
    return Cells(cells.set_axis(pd.RangeIndex(2, len(cells) + 2)), {}, set())


def read_measurement_table(
    path: Path,
    lines: Iterator[str],
    metrics: Sequence[str],
    only: bool,
    tools: Sequence[KindOfColumn],
) -> Measurements:
    """`tools` are asked for a column's kind first, as they know their own metrics' names."""
    required = metrics if only else ()
    asked = (*_KEYS, AGREEMENT, START_UP, *(SURPLUS + name for name in metrics), *metrics)
    cells, doubts, percentages = _long_cells(path, required, asked, only) or parse_table(
        path, lines, required, asked, others=not only
    )
    key = next((name for name in _KEYS if name in cells), None)
    if key is None:
        if not all(name.isprintable() for name in cells.columns):
            raise InputError(f"{path}: is not UTF-8 text. Save it as CSV (UTF-8).")
        raise InputError(
            f"{path}: has no `slice` or `region` column to say what each row measures. Add one."
        )
    if cells.empty:
        raise InputError(f"{path}: has a header but no measurements.")
    if key in doubts:
        raise InputError(doubts[key])
    about = [n for n in cells.columns if is_about_differences(n) and START_UP in cells]
    names = [
        name
        for name in cells.columns
        if name in metrics
        or not (name in (*_KEYS, *about) or _NOT_MEASURED.fullmatch(column_key(name)))
    ]
    kinds: dict[str, Kind] = {name: Unreadable(doubts[name]) for name in names if name in doubts}
    values = {}
    for name in (name for name in names if name not in doubts):
        try:
            values[name] = column = numbers_in(path, cells, name)
        except InputError as error:
            kinds[name] = Unreadable(str(error))
            continue
        whole = cells[name].dtype.kind in "iu" or not (np.nan_to_num(column) % 1).any()
        known = next(filter(None, (kind_of(name, names) for kind_of in tools)), None)
        kinds[name] = known or column_kind(name, names, whole)
        fractions = not whole and np.nanmax(column) <= 1
        if fractions and counts_events(name) and isinstance(kinds[name], Count):
            kinds[name] = Unknown("it is named like a count, but holds fractions of 1")
        if name in percentages and isinstance(kinds[name], Count | Unknown):
            kinds[name] = Unknown("it is a percentage, and the table does not say of what")
    index = _index(path, cells, key)
    table = pd.DataFrame(values, index=index, copy=False).sort_index()
    copied = {
        column_key(name): pd.Series(pd.to_numeric(cells[name], errors="coerce").to_numpy(), index)
        for name in cells.columns
        if key == "region" and column_key(name) in ("first_slice", "last_slice", "weight")
    }
    differences = pd.DataFrame({name: numbers_in(path, cells, name) for name in about}, index)
    return Measurements(
        path,
        table,
        kinds,
        duration=duration_column(values),
        copied=copied,
        differences=differences.sort_index(),
    )
