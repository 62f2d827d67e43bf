"""What every reader of measurements returns, and how a metric is found in it."""

import difflib
from array import array
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.formats.kinds import Kind
from phasepoint.formats.launches.trace import Trace
from phasepoint.formats.tables import column_key
from phasepoint.support.errors import InputError


class Rows(Enum):
    STRETCHES = auto()
    """Slices or regions."""
    LAUNCHES = auto()
    """Kernel launches, of which a region may have any number."""
    DUMPS = auto()
    """Stretches too, but a region's own file may have a row for its warm-up first."""


@dataclass(frozen=True)
class Measurements:
    path: Path
    table: pd.DataFrame
    """A float column for each metric, with NaN where a value is missing.

    The index is named `slice` or `region`, or has no name if the file gives only an order.
    """
    kinds: Mapping[str, Kind]
    """Of every metric, those that are unreadable included."""
    rows: Rows = Rows.STRETCHES
    duration: str | None = None
    """The metric that says how long each row took, by which levels are weighted."""
    instructions: str | None = None
    """The metric that must equal the region's length, if the tool counts as a profile does."""
    may_run_on: Sequence[str] = ()
    """It and its like, if the file does not show whether they were reset after the warm-up."""
    zero_if_absent: str | None = None
    """A regular expression for the metrics that the tool leaves out when they are 0."""
    inseparable: Sequence[Sequence[int]] = ()
    """Groups of rows, by index, that are right only when added together."""
    simulated: bool = False
    """Whether another run would give the same values."""
    copied: Mapping[str, "pd.Series[float]"] = field(default_factory=dict)
    """The columns of the regions file that a table repeats, by region."""
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns that say how a timing run differs from the profile, if it does."""
    trace: Trace | None = None
    """If the file is a trace of launches, whose kernels the regions can be checked against."""
    part_of: Path | None = None
    """A name shared by the files over which a tool spreads one simulation's metrics."""


class Columns:
    """Gathers rows that need not have the same statistics, in eight bytes a value."""

    def __init__(self, absent: float = nan) -> None:
        self._absent = absent
        self._columns: dict[str, array[float]] = {}
        self._rows = 0

    def add(self, row: Mapping[str, float]) -> None:
        for name in row:
            if name not in self._columns:
                self._columns[name] = array("d", [self._absent]) * self._rows
        for name, column in self._columns.items():
            column.append(row.get(name, self._absent))
        self._rows += 1

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({name: np.array(column) for name, column in self._columns.items()})


def matching_statistics(metric: str, names: Collection[str]) -> list[str]:
    """Those named `metric`, in any case, or else those that end in `.metric`."""
    if metric in names:
        return [metric]
    wanted = column_key(metric)
    return [name for name in names if column_key(name) == wanted] or [
        name for name in names if column_key(name).endswith(f".{wanted}")
    ]


def find_statistic(path: Path, metric: str, names: Collection[str]) -> str:
    found = matching_statistics(metric, names)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{path}: {metric} may mean {', '.join(sorted(found)[:6])}. Give the whole name."
        )
    similar = difflib.get_close_matches(metric, names, 5, 0.4) or list(names)[:5]
    raise InputError(f"{path}: has no metric {metric}. The nearest are: {', '.join(similar)}.")
