"""Measurements from a table, a simulator or a profiler (docs/inputs.md)."""

import re
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from phasepoint.formats import measurement_table as table
from phasepoint.formats.metrics import refuse_ratio
from phasepoint.simulators.registry import simulators
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_LINES_TO_RECOGNISE = 20_000
_REGION_NAME = re.compile(r"region[-_]?(\d{1,9})(\.|$)", re.IGNORECASE)


def read_measurements(path: Path, metrics: Sequence[str]) -> pd.DataFrame:
    """A float column for each metric, NaN where a value is missing.

    The index is named `slice` or `region`, or has no name if the file gives only an order.
    In `attrs`, `kernels_only` means that the rows are kernel launches, and `dumps` gem5's dumps.
    """
    with open_text(path) as file:
        head = list(islice(file, _LINES_TO_RECOGNISE))
        text = "".join(head)
        tools = (t for t in simulators().values() if t.signature)
        tool = next((t for t in tools if re.search(t.signature or "", text, re.MULTILINE)), None)
        values = (tool or table).read(path, chain(head, file), list(dict.fromkeys(metrics)))
    name = tool and tool.name
    named = _REGION_NAME.match(path.name) or _REGION_NAME.match(path.parent.name)
    if named and values.index.name is None:
        # gem5's earlier dumps are warm-up, while a GPU tool's rows are the region's launches.
        total = (values.tail(1) if name == "gem5" else values).sum(skipna=False)
        values = pd.DataFrame([total], index=pd.Index([int(named[1])], name="region"))
    values.attrs = {"kernels_only": name in ("accel-sim", "ncu"), "dumps": name == "gem5"}
    return values


def read_whole_run(path: Path, metric: str) -> pd.DataFrame:
    """A timing run, with a row for each slice."""
    refuse_ratio(metric)
    table = read_measurements(path, [metric])
    if table.index.name == "region":
        raise InputError(
            f"{path}: has a row for each region, but a whole run is needed here: "
            "a `slice` column and a row for each slice."
        )
    return table
