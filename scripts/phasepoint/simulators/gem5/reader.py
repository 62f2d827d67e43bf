"""gem5's `stats.txt`: a row for each dump."""

import re
from collections.abc import Iterator
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.formats.kinds import Kind, Unreadable
from phasepoint.formats.statistics import Columns, Measurements, Rows
from phasepoint.simulators.gem5.units import Units
from phasepoint.support.errors import InputError

# A core's own count of instructions, as releases have named it. Some print it twice.
_COMMITTED = (
    r"\.commitStats\d+\.numInsts$",
    r"(?<!\.commit)\.committedInsts(::total)?$|\.exec_context\.thread_\d+\.numInsts$",
)


def _dumps(
    path: Path, lines: Iterator[str], comments: dict[str, str], faults: dict[str, Kind]
) -> Iterator[dict[str, float]]:
    dump: dict[str, float] | None = None
    for count, line in enumerate(lines, 1):
        if "Begin Simulation Statistics" in line:
            if dump is not None:
                break
            dump = {}
        elif dump is not None and "End Simulation Statistics" in line:
            yield dump
            dump = None
        elif dump is not None and len(words := line.split(None, 2)) > 1:
            name, text = words[:2]
            if name not in comments:
                comments[name] = "".join(words[2:]).rstrip()
            try:
                dump[name] = float(text)
            except ValueError:
                dump[name] = nan
                message = f"{path}, line {count}: {name} is {text[:80]!r}, not a number."
                faults[name] = Unreadable(message)
    if dump is not None:
        raise InputError(f"{path}: a dump has no end. Wait for gem5 to finish, or run it again.")


def _refuse_running_totals(path: Path, ticks: "pd.Series[float]", end: "pd.Series[float]") -> None:
    running = (ticks.shift() > 0) & (ticks.diff() > 0) & ((end - ticks).diff() == 0)
    if running.any():
        count = int(np.argmax(running)) + 1
        raise InputError(
            f"{path}: dump {count} includes dump {count - 1}, since the statistics "
            "were not reset between them. Call m5.stats.reset() after each dump."
        )


def _restart_instruction_counts(table: pd.DataFrame, totals: list[str]) -> bool:
    """gem5 can keep `simInsts` running through a reset. The cores' own counters show if it did.

    Returns whether the file has them.
    """
    for pattern in _COMMITTED:
        if cores := [name for name in table.columns if re.search(pattern, name)]:
            committed, total = table[cores].sum(axis=1), table[totals[0]]
            ran_on = (total.diff() - committed).abs() < (total - committed).abs()
            table.loc[ran_on, totals] = table[totals].diff()[ran_on]
            return True
    return False


def read(path: Path, lines: Iterator[str]) -> Measurements:
    comments: dict[str, str] = {}
    faults: dict[str, Kind] = {}
    columns = Columns(absent=0)  # gem5 leaves out what is 0
    for dump in _dumps(path, lines, comments, faults):
        columns.add(dump)
    if not comments:
        raise InputError(f"{path}: its dumps are empty. Run gem5 again.")
    table = columns.table()
    units = Units(comments)
    ticks, end, instructions, operations, seconds, frequency = map(
        units.find, ("simTicks", "finalTick", "simInsts", "simOps", "simSeconds", "simFreq")
    )
    if ticks and end:
        _refuse_running_totals(path, table[ticks], table[end])
        # gem5 dumps once more as it exits, even if the script has just done so.
        if len(table) > 1 and table[end].iloc[-1] == table[end].iloc[-2]:
            table = table.iloc[:-1].copy()
    totals = [instructions, *filter(None, [operations])] if instructions else []
    settled = not totals or _restart_instruction_counts(table, totals)
    if ticks and seconds and frequency:
        table[seconds] = table[ticks] / table[frequency]  # it is printed to a microsecond
    return Measurements(
        path,
        table,
        {name: units.kind(name, comment) for name, comment in comments.items()} | faults,
        Rows.DUMPS,
        duration=ticks,
        instructions=instructions,
        may_run_on=() if settled else totals,
        zero_if_absent=".*",
        simulated=True,
    )
