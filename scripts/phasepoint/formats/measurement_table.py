"""Measurements in CSV or TSV, with a `slice` or a `region` column."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.column_kinds import column_kind, counts_events, duration_column
from phasepoint.formats.kinds import Count, Kind, Unknown, Unreadable
from phasepoint.formats.statistics import Measurements
from phasepoint.formats.tables import column_key, parse_table
from phasepoint.support.errors import InputError

_MISSING = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_KEYS = ("slice", "region")
_NOT_MEASURED = re.compile(
    r"(first|last)_slice|weight|multiplier|format_version|(cluster|region)_?number"
)

KindOfColumn = Callable[[str, Collection[str]], Kind | None]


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


def read_measurement_table(
    path: Path,
    lines: Iterator[str],
    metrics: Sequence[str],
    only: bool,
    tools: Sequence[KindOfColumn],
) -> Measurements:
    """`tools` are asked for a column's kind first, as they know their own metrics' names."""
    required = metrics if only else ()
    cells, doubts, percentages = parse_table(
        path, lines, required, (*metrics, *_KEYS), others=not only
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
    names = [
        name
        for name in cells.columns
        if name in metrics or not (name in _KEYS or _NOT_MEASURED.fullmatch(column_key(name)))
    ]
    kinds: dict[str, Kind] = {name: Unreadable(doubts[name]) for name in names if name in doubts}
    values = {}
    for name in (name for name in names if name not in doubts):
        try:
            values[name] = column = numbers_in(path, cells, name)
        except InputError as error:
            kinds[name] = Unreadable(str(error))
            continue
        whole = not (np.nan_to_num(column) % 1).any()
        known = next(filter(None, (kind_of(name, names) for kind_of in tools)), None)
        kinds[name] = known or column_kind(name, names, whole)
        fractions = not whole and np.nanmax(column) <= 1
        if fractions and counts_events(name) and isinstance(kinds[name], Count):
            kinds[name] = Unknown("it is named like a count, but holds fractions of 1")
        if name in percentages and isinstance(kinds[name], Count | Unknown):
            kinds[name] = Unknown("it is a percentage, and the table does not say of what")
    index = _index(path, cells, key)
    table = pd.DataFrame(values, index=index).sort_index()
    copied = {
        column_key(name): pd.Series(pd.to_numeric(cells[name], errors="coerce").to_numpy(), index)
        for name in cells.columns
        if key == "region" and column_key(name) in ("first_slice", "last_slice", "weight")
    }
    return Measurements(path, table, kinds, duration=duration_column(values), copied=copied)
