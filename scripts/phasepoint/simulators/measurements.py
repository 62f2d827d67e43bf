"""Measurements from a table, a simulator or a profiler (docs/inputs.md)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from phasepoint.formats.column_kinds import column_kind
from phasepoint.formats.kinds import Count, Kind, Rate, Unknown, Unreadable
from phasepoint.formats.launches import is_trace, read_trace
from phasepoint.formats.launches.trace import METRIC
from phasepoint.formats.measurement_table import read_measurement_table
from phasepoint.formats.statistics import Measurements, find_statistic
from phasepoint.simulators.registry import simulators
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_LINES_TO_RECOGNISE = 20_000


def _read_trace(path: Path) -> Measurements:
    trace = read_trace(path)
    table = pd.DataFrame({METRIC: trace.times}).rename_axis("slice")
    return Measurements(path, table, {METRIC: Count(positive=True)}, duration=METRIC, trace=trace)


def read_file(path: Path, metrics: Sequence[str] = (), only: bool = False) -> Measurements:
    """`metrics` help to find a table's header. With `only`, its other columns are not read."""
    tools = simulators().values()
    with open_text(path) as file:
        head = list(islice(file, 1))
        if not "".join(head).startswith("PAR1"):
            head += islice(file, _LINES_TO_RECOGNISE - 1)
        text, lines = "".join(head), chain(head, file)
        for tool in tools:
            if tool.signature and re.search(tool.signature, text, re.MULTILINE):
                return tool.read(path, lines)
        if is_trace(head):
            return _read_trace(path)
        return read_measurement_table(path, lines, metrics, only, [t.column_kind for t in tools])


def _joined(one: Measurements, other: Measurements) -> Measurements:
    for name in one.table.columns.intersection(other.table.columns):
        if not one.table[name].equals(other.table[name]):
            raise InputError(
                f"{one.path} and {other.path} differ in {name}, so they are not of one "
                "simulation. Run it again in an empty folder."
            )
    lacking = other.table.columns.difference(one.table.columns)
    return replace(
        one,
        table=one.table.join(other.table[lacking]),
        kinds={**one.kinds, **other.kinds},
        duration=one.duration or other.duration,
        instructions=one.instructions or other.instructions,
    )


def read_files(paths: Sequence[Path], metrics: Sequence[str]) -> list[Measurements]:
    """The files that are parts of one simulation's output become one."""
    outputs: dict[Path, Measurements] = {}
    for path in paths:
        file = read_file(path, metrics)
        key = file.part_of or path
        outputs[key] = _joined(outputs[key], file) if key in outputs else file
    return list(outputs.values())


def _columns(found: Measurements, metrics: Sequence[str]) -> pd.DataFrame:
    if found.inseparable:
        first, second = found.inseparable[0][:2]
        raise InputError(
            f"{found.path}: launches {first + 1} and {second + 1} overlap and share their "
            "statistics, but each slice's own are needed here. Simulate one kernel at a time."
        )
    names = {metric: find_statistic(found.path, metric, found.kinds) for metric in metrics}
    for name in names.values():
        if isinstance(kind := found.kinds[name], Unreadable):
            raise InputError(kind.message)
    return pd.DataFrame({metric: found.table[name] for metric, name in names.items()})


def read_measurements(path: Path, metrics: Sequence[str]) -> pd.DataFrame:
    """Those columns of `Measurements.table`, named as they were asked for."""
    return _columns(read_file(path, metrics, only=True), metrics)


def _refuse_unless_additive(metric: str, kind: Kind) -> None:
    if not (isinstance(kind, Count) or (isinstance(kind, Unknown) and kind.may_add_up)):
        raise InputError(
            f"--metric {metric}: a mean or a ratio does not add up over slices. Name a count or "
            "a time that it is made of, such as cycles for instructions/cycles."
        )


def with_differences(found: Measurements, metric: str) -> pd.DataFrame:
    """The metric's column, and any that say how a timing run differs from the profile."""
    about = {name: found.differences[name] for name in found.differences.columns}
    return _columns(found, [metric]).assign(**about)


def read_whole_run(path: Path, metric: str) -> pd.DataFrame:
    """A timing run, with a row for each slice."""
    if isinstance(by_name := column_kind(metric, ()), Rate):
        _refuse_unless_additive(metric, by_name)
    found = read_file(path, [metric], only=True)
    table = with_differences(found, metric)
    _refuse_unless_additive(metric, found.kinds[find_statistic(path, metric, found.kinds)])
    if table.index.name == "region":
        raise InputError(
            f"{path}: has a row for each region, but a whole run is needed here: "
            "a `slice` column and a row for each slice."
        )
    return table
