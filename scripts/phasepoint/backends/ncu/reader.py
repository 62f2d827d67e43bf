"""Nsight Compute's `--csv` output, details or raw page: a row for each launch, in base units."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from phasepoint.backends.ncu.simulator import HEADER
from phasepoint.formats.measurement_table import numbers_in
from phasepoint.formats.statistics import find_statistic
from phasepoint.support.errors import InputError
from phasepoint.support.numerals import plain_number, shows_decimal_comma

_HEADER = re.compile(HEADER)
_DURATIONS = ("gpu__time_duration.sum", "Duration")
_SECONDS = {"n": 1, "u": 1e3, "m": 1e6, "": 1e9}
_BYTES = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_SCALES = {
    **{prefix + unit: scale for prefix, scale in _SECONDS.items() for unit in ("s", "second")},
    **{prefix + unit: scale for prefix, scale in _BYTES.items() for unit in ("byte", "hz")},
}


def _scale(unit: str) -> float:
    """To bytes, hertz and nanoseconds. Rates become per second."""
    above, _, below = unit.partition("/")
    per = _SCALES[below] / 1e9 if below in _SCALES and below.endswith(("s", "second")) else 1
    return _SCALES.get(above, 1) / per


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
                yield from (
                    (count, launch, *cell) for cell in zip(header, units, row, strict=False)
                )


def read(path: Path, lines: Iterator[str], metrics: Sequence[str]) -> pd.DataFrame:
    wanted = {name.casefold() for name in (*metrics, *_DURATIONS)}
    names: dict[str, str] = {}
    kept = []
    launches = 0
    for reading in _readings(path, lines):
        launches = reading[1] + 1
        names[reading[2]] = reading[4]
        if reading[2].casefold() in wanted:
            kept.append(reading)
    if not launches:
        raise InputError(
            f"{path}: Nsight Compute profiled no kernel. Check that it ran with --csv, on the "
            "same program and input as the profile."
        )
    found = pd.DataFrame(kept, columns=["line", "launch", "name", "unit", "value"])
    # Numbers follow the locale of the machine that ran ncu.
    decimal_comma = shows_decimal_comma([*names.values(), *found["value"]])
    values = pd.DataFrame(index=pd.RangeIndex(launches))
    for metric in metrics:
        aliases = [name for name in _DURATIONS if name in names and metric == "gpu_ns"]
        name = aliases[0] if aliases else find_statistic(path, metric, names)
        rows = found[found["name"] == name]
        cells = [plain_number(value, decimal_comma) for value in rows["value"]]
        numbers = numbers_in(path, pd.DataFrame({name: cells}, index=rows["line"]), name)
        scaled = pd.Series(numbers * rows["unit"].map(_scale).to_numpy(), index=rows["launch"])
        if (scaled.groupby(level=0).nunique() > 1).any():
            raise InputError(
                f"{path}: two sections have a metric called {name}. Use --page raw, whose "
                "names are unique."
            )
        values[metric] = scaled.groupby(level=0).first()
    return values
