"""gem5's `stats.txt`: a row for each dump."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import pandas as pd

from phasepoint.formats.statistics import find_statistic, number
from phasepoint.support.errors import InputError

_COMMITTED = re.compile(r"\.(commitStats\d+\.numInsts|committedInsts)$")
_SURVIVE_RESET = ("simInsts", "simOps", "sim_insts", "sim_ops")
_CLOCKS = (("simTicks", "finalTick"), ("sim_ticks", "final_tick"))


def _dumps(path: Path, lines: Iterator[str]) -> Iterator[dict[str, str]]:
    dump: dict[str, str] | None = None
    for line in lines:
        if "Begin Simulation Statistics" in line:
            if dump is not None:
                break
            dump = {}
        elif dump is not None and "End Simulation Statistics" in line:
            yield dump
            dump = None
        elif dump is not None and len(words := line.split(None, 2)) > 1:
            dump[words[0]] = words[1]
    if dump is not None:
        raise InputError(f"{path}: a dump has no end. Wait for gem5 to finish, or run it again.")


def _refuse_running_totals(path: Path, dumps: Sequence[dict[str, float]]) -> None:
    for count, (before, after) in enumerate(pairwise(dumps), 2):
        for ticks, clock in _CLOCKS:
            if (
                {ticks, clock} <= before.keys() & after.keys()
                and 0 < before[ticks] < after[ticks]
                and before[clock] - before[ticks] == after[clock] - after[ticks]
            ):
                raise InputError(
                    f"{path}: dump {count} includes dump {count - 1}, since the statistics "
                    "were not reset between them. Call m5.stats.reset() after each dump."
                )


def _restart_instruction_counts(dumps: Sequence[dict[str, float]]) -> None:
    """gem5 can keep `simInsts` running through a reset. The cores' own counters show if it did."""
    for before, after in reversed(list(pairwise(dumps))):
        committed = sum(value for name, value in after.items() if _COMMITTED.search(name))
        totals = [name for name in _SURVIVE_RESET if name in before and name in after]
        if committed and totals:
            total, earlier = after[totals[0]], before[totals[0]]
            if abs(total - earlier - committed) < abs(total - committed):
                after.update({name: after[name] - before[name] for name in totals})


def read(path: Path, lines: Iterator[str], metrics: Sequence[str]) -> pd.DataFrame:
    endings = tuple(metric.casefold() for metric in metrics)
    always = {*_SURVIVE_RESET, *_CLOCKS[0], *_CLOCKS[1]}
    names: dict[str, None] = {}
    dumps = []
    for count, dump in enumerate(_dumps(path, lines), 1):
        names |= dict.fromkeys(dump)
        dumps.append(
            {
                name: number(f"{path}, dump {count}", name, text)
                for name, text in dump.items()
                if name in always or name.casefold().endswith(endings) or _COMMITTED.search(name)
            }
        )
    chosen = {metric: find_statistic(path, metric, names) for metric in metrics}
    _refuse_running_totals(path, dumps)
    _restart_instruction_counts(dumps)
    return pd.DataFrame(
        {metric: [dump.get(name) for dump in dumps] for metric, name in chosen.items()}, dtype=float
    )
