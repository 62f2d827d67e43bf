"""Nsight Compute's `--csv` output, details or raw page: a row for each launch, in base units."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from phasepoint.backends.ncu.simulator import HEADER
from phasepoint.backends.ncu.units import DURATIONS, metric_kind, scale
from phasepoint.formats.kinds import Kind, Unreadable
from phasepoint.formats.measurement_table import numbers_in
from phasepoint.formats.statistics import Measurements, Rows
from phasepoint.support.errors import InputError
from phasepoint.support.numerals import plain_number, shows_decimal_comma
from phasepoint.support.text import open_text

_HEADER = re.compile(HEADER)
_ABOUT_THE_LAUNCH = re.compile(
    r"ID|Process .*|Host Name|Kernel .*|Context|Stream|(Block|Grid) Size|Device|CC|.*:.*", re.I
)
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_WHOLE_UNITS = ("cycle", "byte", "inst", "sector", "request", "thread", "ns", "nsecond")


def _readings(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, int, str, str, str]]:
    """Line, launch, metric, unit and value. Outputs that were joined give launches in order."""
    header: list[str] = []
    keys: list[str] = []
    units: list[str] = []
    separator, launch, last_id = ",", -1, None
    for count, line in enumerate(lines, 1):
        if line.startswith("==ERROR=="):
            raise InputError(f"{path}, line {count}: Nsight Compute failed: {line[9:].strip()}")
        if match := _HEADER.match(line):
            separator, last_id = match[1], None
        elif not header or not re.match(rf'"?\d*"?{separator}', line):
            continue  # the program's own output
        cut = csv.reader([line], delimiter=separator, skipinitialspace=True)
        row = [cell.strip() for cell in next(cut)]
        if match:
            header, units, keys = row, [""] * len(row), [name.casefold() for name in row]
        elif not row[0]:
            units = row if any(row) else units
        else:
            if line.count('"') % 2:
                raise InputError(f"{path}, line {count}: the row is cut short. Profile again.")
            if row[0] != last_id:
                launch, last_id = launch + 1, row[0]
            if "metric name" in keys:
                cells = dict(zip(keys, row, strict=False))
                name, unit, value = (
                    cells.get(f"metric {c}", "") for c in ("name", "unit", "value")
                )
                yield count, launch, name, unit, value
            else:
                for name, unit, value in zip(header, units, row, strict=False):
                    if not _ABOUT_THE_LAUNCH.fullmatch(name):
                        yield count, launch, name, unit, value


def kernel_names(path: Path) -> list[str]:
    """For each launch of a raw page, as `phasepoint count` has it written."""
    with open_text(path) as file:
        rows = csv.DictReader(line for line in file if not line.startswith("=="))
        return [row.get("Kernel Name", "") for row in rows if row["ID"]]


def _has_decimal_comma(found: pd.DataFrame) -> bool:
    """Numbers follow the locale of the machine that ran ncu."""
    if (shown := shows_decimal_comma(found["value"].unique().tolist())) is not None:
        return shown
    # 14.805 cycles can only be thousands, unless they are a mean over the GPU's units.
    whole = found["unit"].isin(_WHOLE_UNITS) & ~found["name"].str.contains(
        r"(?i)avg|average|active"
    )
    return any(map(_ONE_GROUP.fullmatch, found["value"][whole].unique()))


def _values(path: Path, name: str, rows: pd.DataFrame, comma: bool) -> "pd.Series[float]":
    cells = [plain_number(value, comma) for value in rows["value"]]
    numbers = numbers_in(path, pd.DataFrame({name: cells}, index=rows["line"]), name)
    scaled = pd.Series(numbers * rows["unit"].map(scale).to_numpy(), index=rows["launch"])
    if (scaled.groupby(level=0).nunique() > 1).any():
        raise InputError(
            f"{path}: two sections have a metric called {name}. Use --page raw, whose "
            "names are unique."
        )
    return scaled.groupby(level=0).first()


def read(path: Path, lines: Iterator[str]) -> Measurements:
    found = pd.DataFrame(
        _readings(path, lines), columns=["line", "launch", "name", "unit", "value"]
    )
    if found.empty:
        raise InputError(
            f"{path}: Nsight Compute profiled no kernel. Check that it ran with --csv, on the "
            "same program and input as the profile."
        )
    comma, names = _has_decimal_comma(found), set(found["name"])
    columns = {}
    kinds: dict[str, Kind] = {}
    # A row with no metric's name holds advice.
    for key, rows in found[found["name"] != ""].groupby("name", sort=False):
        name = str(key)
        try:
            columns[name] = _values(path, name, rows, comma)
            kinds[name] = metric_kind(name, rows["unit"].iloc[0], names)
        except InputError as error:
            kinds[name] = Unreadable(str(error))
    if duration := next((name for name in DURATIONS if name in kinds), None):
        kinds["gpu_ns"] = kinds[duration]
        if duration in columns:
            columns["gpu_ns"] = columns[duration]
    table = pd.DataFrame(columns, index=pd.RangeIndex(found["launch"].max() + 1))
    return Measurements(path, table, kinds, Rows.LAUNCHES, duration=duration and "gpu_ns")
