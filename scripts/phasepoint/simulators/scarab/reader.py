"""Scarab's `core.stat.0.out`, `memory.stat.0.out` and the like, or their `.csv` twins.

Each statistic has two values: since the last dump or reset, and since the start. The second
includes the warm-up, as does the `Cumulative` line, so the first is read.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from phasepoint.formats.kinds import Count, Kind, Rate, Unknown
from phasepoint.formats.statistics import Measurements
from phasepoint.simulators.summary import Summary, whole_lines
from phasepoint.support.errors import InputError

_NUMBER = r"\d+(?:\.\d+)?"
_CORE = re.compile(r"Core(?: |, (?:\d+, )?)(\d+)")
_SPAN = re.compile(r"(Cumulative|Periodic): +Cycles: (\d+) +Instructions: (\d+) .*")
_STATISTIC = re.compile(rf"(\w+) +({_NUMBER}) +(?:\S+ +(?=\S+ +\S))?({_NUMBER})(?: +\S+)?")
_CSV_SPAN = re.compile(r"(Cumulative|Periodic)[_ ](Cycles|Instructions),(?: *\d+,)? *(\d+)")
_CSV_STATISTIC = re.compile(rf"(\w+?)(_total)?_(?:count|value),(?: *\d+,)? *({_NUMBER})")
_GROUP = re.compile(r"(?:bp|core|fetch|inst|memory|power|l2l1pref|pref|stream)\.stat\.(\d+)\.\w+")
_SCALE_OF_TOPDOWN = 10_000


def _parse(path: Path, lines: Iterator[str]) -> tuple[dict[str, float], dict[str, float]]:
    """The values since the last dump, and since the start. The header's are in lower case."""
    latest: dict[str, float] = {}
    totals: dict[str, float] = {}
    cores = []
    for line in whole_lines(lines):
        if core := _CORE.fullmatch(line):
            cores.append(core[1])
        elif span := _SPAN.fullmatch(line):
            values = latest if span[1] == "Periodic" else totals
            values.update(cycles=float(span[2]), instructions=float(span[3]))
        elif span := _CSV_SPAN.fullmatch(line):
            (latest if span[1] == "Periodic" else totals)[span[2].lower()] = float(span[3])
        elif row := _STATISTIC.fullmatch(line):
            latest[row[1]], totals[row[1]] = float(row[2]), float(row[3])
        elif row := _CSV_STATISTIC.fullmatch(line):
            (totals if row[2] else latest)[row[1]] = float(row[3])
    if "cycles" not in totals:
        raise InputError(f"{path}: its header is cut short or changed. Give it as Scarab wrote it.")
    if len(cores) > 1:
        raise InputError(f"{path}: holds several of Scarab's files. Give each as it was written.")
    if cores and cores[0] != "0":
        raise InputError(
            f"{path}: is of core {cores[0]}, which ran a program of its own. Give only core 0's "
            "files, *.stat.0.out."
        )
    return latest, totals


def _settle_span(latest: dict[str, float], totals: dict[str, float]) -> None:
    """Leave the cycles and instructions that the statistics cover, or none if that is unknown."""
    span = {name: latest.pop(name, totals.get(name)) for name in ("cycles", "instructions")}
    whole = span["cycles"] == totals.get("cycles")
    # Clearing the statistics does not restart the header's counts.
    if "NODE_CYCLE" in latest:
        cleared = latest["NODE_CYCLE"] != totals.get("NODE_CYCLE")
        if cleared and (whole or latest["NODE_CYCLE"] < 0.999 * (span["cycles"] or 0)):
            retired = latest.get("NODE_INST_COUNT_FETCHED") or latest.get("NODE_INST_COUNT")
            span = {"cycles": latest["NODE_CYCLE"], "instructions": retired}
    elif whole and any(v != totals.get(n, v) for n, v in latest.items() if _kind(n) == Count()):
        return
    latest.update({name: value for name, value in span.items() if value is not None})


def _kind(name: str) -> Kind:
    if name.startswith(("NORESET", "PARAM", "SIM_HOST")):
        return Unknown("it is a setting, or Scarab keeps it running through the warm-up")
    if re.fullmatch(r"TOPDOWN_\w+_BOUND", name):
        return Rate(("cycles",))
    return Count(positive=name in ("cycles", "NODE_CYCLE"))


def read(path: Path, lines: Iterator[str]) -> Measurements:
    if ".warmup" in path.suffixes:
        raise InputError(
            f"{path}: describes the warm-up. Give the file without `.warmup`; if there is none, "
            "Scarab did not finish."
        )
    latest, totals = _parse(path, lines)
    _settle_span(latest, totals)
    found = Summary(path)
    for name, value in latest.items():
        kind = _kind(name)
        found.put(name, value / _SCALE_OF_TOPDOWN if isinstance(kind, Rate) else value, kind)
    group = _GROUP.search(path.name)
    run = path.resolve().with_name(path.name.replace(group[0], "stat")) if group else None
    return replace(found.measurements(), part_of=run)
