"""Sniper's `sim.out`, which covers the region of interest and has a column for each core."""

import re
from collections.abc import Iterator
from math import nan
from pathlib import Path

from phasepoint.formats.kinds import Count, Rate, Unreadable
from phasepoint.formats.statistics import Measurements
from phasepoint.formats.tables import column_key
from phasepoint.simulators.summary import Summary, whole_lines
from phasepoint.support.errors import InputError

_COUNTS = {
    "Instructions": "instructions",
    "Idle time (ns)": "idle_ns",
    "num correct": "branch_hits",
    "num incorrect": "branch_misses",
    "num dram accesses": "dram_accesses",
    "num loads from dram": "loads_from_dram",
    "num loads from dram cache": "loads_from_dram_cache",
    "num loads from remote cache": "loads_from_remote_cache",
}
_OF_UNIT = re.compile(r"num (?:cache )?(accesses|misses)")
_ELAPSED = {"Cycles": "cycles", "Time (ns)": "time_ns"}
_PER_DRAM_ACCESS = {
    "average dram access latency (ns)": "dram_latency_ns",
    "average dram queueing delay": "dram_queueing_delay_ns",
}


def _rows(path: Path, lines: Iterator[str]) -> Iterator[tuple[str, str, list[float]]]:
    """The heading that each row is under, its label, and its value for each core."""
    heading, cores = "", 0
    for number, line in enumerate(whole_lines(lines), 1):
        label, *cells = (cell.strip() for cell in line.split("|"))
        if cells[:1] == ["Core 0"]:
            if cores:
                raise InputError(f"{path}: holds several runs. Give each a file of its own.")
            cores = len(cells)
        elif cells and not any(cells):
            heading = label
        elif cells:
            try:
                values = [float(cell.removesuffix("%")) for cell in cells]
            except ValueError:
                values = []
            if len(values) != cores:
                raise InputError(f"{path}, line {number}: must have a number for each core.")
            yield heading, label, values


def _unit(heading: str) -> str:
    """`Cache L1-D`, `I-TLB` and `NUCA cache` become l1d, itlb and nuca_cache."""
    return column_key(heading.removeprefix("Cache ").replace("-", ""))


def read(path: Path, lines: Iterator[str]) -> Measurements:
    found = Summary(path)
    accesses: list[float] = []
    for heading, label, values in _rows(path, lines):
        if label == "num dram accesses":
            accesses = values
        if label in _COUNTS:
            found.count(_COUNTS[label], sum(values))
        elif outcome := _OF_UNIT.fullmatch(label):
            found.count(f"{_unit(heading)}_{outcome[1]}", sum(values))
        elif label in _ELAPSED and min(values) == max(values):
            # Every core's column repeats the one elapsed time, so it must not be summed.
            found.put(_ELAPSED[label], values[0], Count(positive=True))
        elif label in _ELAPSED:
            message = f"{path}: its cores' clocks differ, so it has no one count. Use time_ns."
            found.kinds[_ELAPSED[label]] = Unreadable(message)
        elif label in _PER_DRAM_ACCESS and accesses:
            # A core with no memory controller shows `inf`.
            total = sum(mean * n for mean, n in zip(values, accesses, strict=True) if n)
            mean = total / (sum(accesses) or nan)
            found.put(_PER_DRAM_ACCESS[label], mean, Rate(("dram_accesses",)))
    if not found.values.get("instructions") or "cycles" not in found.kinds:
        raise InputError(
            f"{path}: counts no instructions, so it is cut short or Sniper never reached the "
            "region. Run it again."
        )
    if "branch_misses" in found.values:
        found.count(
            "branches", found.values.get("branch_hits", nan) + found.values["branch_misses"]
        )
    return found.measurements()
