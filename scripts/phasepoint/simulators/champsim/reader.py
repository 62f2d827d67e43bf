"""ChampSim's text and its `--json`. Both give the same metrics, of the region of interest."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import nan
from pathlib import Path
from typing import Any

from phasepoint.formats.kinds import Count, Rate
from phasepoint.formats.statistics import Measurements
from phasepoint.simulators.summary import Summary, whole_lines
from phasepoint.support.errors import InputError

WRAPPED = "Reached end of trace"
_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_CORE = re.compile(r"^CPU ?\d+ cumulative IPC: \S+ instructions: (\d+) cycles: (\d+)", re.MULTILINE)
_BRANCHES = re.compile(rf"Branch Prediction Accuracy: \S+ MPKI: ({_NUMBER})")
_CACHE = r"^(?:cpu0->)?(?:cpu0_)?(\w+) +"
_ACCESSES = re.compile(
    _CACHE + r"(\w+) +ACCESS: +\d+ +HIT: +(\d+) +MISS: +(\d+)(?: +\w+_MERGE: +(\d+))?", re.MULTILINE
)
_PREFETCHES = re.compile(_CACHE + r"PREFETCH +(REQUESTED:.*)", re.MULTILINE)
_LATENCY = re.compile(_CACHE + r"AVERAGE MISS LATENCY: (\S+)", re.MULTILINE)
_ROWS = re.compile(r"([RW])Q ROW_BUFFER_HIT: +(\d+)\s+ROW_BUFFER_MISS: +(\d+)")
_QUEUES = {"R": "read", "W": "write"}


def _refuse_mix(path: Path, cores: int) -> None:
    if cores > 1:
        raise InputError(
            f"{path}: simulates {cores} cores, each with a trace of its own, and one program's "
            "regions do not stand for such a mix. Simulate each region on one core."
        )


def _add_accesses(
    found: Summary, cache: str, access: str, hits: int, misses: int, merged: int | None
) -> None:
    access = access.lower().replace("writeback", "write")
    for prefix in (cache, f"{cache}_{access}"):
        found.count(f"{prefix}_accesses", hits + misses)
        found.count(f"{prefix}_hits", hits)
        found.count(f"{prefix}_misses", misses)
    # Releases that count merged misses average the latency over the other demand misses only.
    if merged is not None:
        found.count(f"{cache}_demand_fills", 0 if access == "prefetch" else misses - merged)


def _add_latency(found: Summary, cache: str, cycles: float) -> None:
    for per in (f"{cache}_demand_fills", f"{cache}_misses"):
        if per in found.values:
            found.put(f"{cache}_miss_latency", cycles if found.values[per] else nan, Rate((per,)))
            return


def _add_rows(found: Summary, queue: str, hits: int, misses: int) -> None:
    for outcome, value in (("accesses", hits + misses), ("hits", hits), ("misses", misses)):
        found.count(f"dram_{_QUEUES[queue]}_row_{outcome}", value)


def _from_text(path: Path, text: str) -> Measurements:
    if WRAPPED in text:
        raise InputError(
            f"{path}: ChampSim reached the end of its trace and started it again, so it may have "
            "simulated other code than the region's. Make the trace longer, or leave out "
            "--simulation-instructions, so that it stops at the trace's end."
        )
    _, *sections = text.split("Region of Interest Statistics")
    if len(sections) > 1 or text.count("*** ChampSim ") > 1:
        raise InputError(f"{path}: holds several runs of ChampSim. Give each a file of its own.")
    section = "".join(sections)
    if not (cores := _CORE.findall(section)):
        raise InputError(
            f"{path}: has no `Region of Interest Statistics`, so ChampSim did not finish. "
            "Wait for it, or run it again."
        )
    _refuse_mix(path, len(cores))
    found = Summary(path)
    found.count("instructions", int(cores[0][0]))
    found.count("cycles", int(cores[0][1]))
    if branches := _BRANCHES.search(section):
        found.count("branch_misses", float(branches[1]) * found.values["instructions"] / 1000)
    for cache, access, hits, misses, merged in _ACCESSES.findall(section):
        if access != "TOTAL":
            merges = int(merged) if merged else None
            _add_accesses(found, cache.lower(), access, int(hits), int(misses), merges)
    for cache, access, hits, misses, _ in _ACCESSES.findall(section):
        # Forks add kinds of access that have no line of their own.
        if access == "TOTAL":
            totals = {"accesses": int(hits) + int(misses), "hits": int(hits), "misses": int(misses)}
            for outcome, value in totals.items():
                found.put(f"{cache.lower()}_{outcome}", value, Count())
    for cache, outcomes in _PREFETCHES.findall(section):
        for outcome, value in re.findall(r"(REQUESTED|ISSUED|USEFUL|USELESS): +(\d+)", outcomes):
            found.count(f"{cache}_prefetches_{outcome}".lower(), int(value))
    for cache, cycles in _LATENCY.findall(section):
        _add_latency(found, cache.lower(), float(cycles) if re.fullmatch(_NUMBER, cycles) else nan)
    for queue, hits, misses in _ROWS.findall(section):
        _add_rows(found, queue, int(hits), int(misses))
    # A cache that nothing reached is not printed, but neither is one after a cut.
    silent = r"(?!branch|dram)\w+_\w+" if "DRAM Statistics" in section else None
    return replace(found.measurements(), zero_if_absent=silent)


def _add_cache(found: Summary, cache: str, figures: Mapping[str, Any]) -> None:
    for name, value in figures.items():
        if isinstance(value, dict):
            merged = next((sum(value[key]) for key in value if key.endswith("_merge")), None)
            _add_accesses(found, cache, name, sum(value["hit"]), sum(value["miss"]), merged)
        elif outcome := re.fullmatch(
            r"prefetch (requested|issued)|(useful|useless) prefetch", name
        ):
            found.count(f"{cache}_prefetches_{outcome[1] or outcome[2]}", value)
    if "miss latency" in figures:
        cycles = figures["miss latency"]
        _add_latency(found, cache, nan if cycles is None else cycles)


def _from_json(path: Path, phases: Any) -> Measurements:
    measured = [phase["roi"] for phase in phases if phase.get("name") != "Warmup"]
    if len(measured) != 1:
        raise InputError(f"{path}: has {len(measured)} phases after the warm-up, but needs one.")
    units = measured[0]
    core, *others = units.pop("cores")
    _refuse_mix(path, 1 + len(others))
    found = Summary(path)
    found.count("instructions", core["instructions"])
    found.count("cycles", core["cycles"])
    if "mispredict" in core:
        found.count("branch_misses", sum(core["mispredict"].values()))
    for channel in units.pop("DRAM", ()):
        for queue in _QUEUES:
            rows = (channel[f"{queue}Q ROW_BUFFER_{outcome}"] for outcome in ("HIT", "MISS"))
            _add_rows(found, queue, *rows)
    for cache, figures in units.items():
        _add_cache(found, cache.removeprefix("cpu0_").lower(), figures)
    return found.measurements()


def read(path: Path, lines: Iterator[str]) -> Measurements:
    content = list(lines)
    if not re.match(r"\s*\[\s*\{", text := "".join(content)):
        return _from_text(path, "\n".join(whole_lines(content)))
    try:
        return _from_json(path, json.loads(text))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path}: is cut short, or is not what ChampSim's --json writes ({error})."
        ) from None
