"""What a metric's name says about its values, and the checks that follow from it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.support.errors import InputError

_TIME = re.compile(
    r"(^|[_.])([num]?s|(tsc_|sim_?)?ticks|duration)($|\.)|(time|seconds)$"
    r"|^(cpu_?)?cycles$|numcycles$|sim_cycle$|cycles_elapsed",
    re.IGNORECASE,
)
LARGEST = 1e100
"""Beyond any real measurement, and far from where squares overflow."""


def is_time(metric: str) -> bool:
    """A time is positive wherever work was done, while a count of events may be 0."""
    return bool(_TIME.search(metric))


def is_gpu_metric(metric: str | None) -> bool:
    return metric is not None and metric.lower().startswith("gpu")


def check_values(
    values: NDArray[np.float64],
    metric: str,
    host_only: NDArray[np.bool_],
    place: Callable[[int], str],
    positive: bool,
) -> None:
    """Refuse what no run can have measured. `place` names the entry at a position.

    What must be `positive` may still be 0 if it is a GPU's, and the entry is `host_only`.
    """
    may_be_zero = (not positive) | (host_only & is_gpu_metric(metric))
    wrong = np.flatnonzero(~((values < LARGEST) & ((values > 0) | ((values == 0) & may_be_zero))))
    if not len(wrong):
        return
    value = values[wrong[0]]
    if np.isnan(value):
        fault = f"no {metric} measurement"
    elif value > 0:
        fault = f"{metric} is {value:g}, which is too large to be right"
    else:
        need = "a time must be positive" if positive else "it must be 0 or more"
        fault = f"{metric} is {value:g}, but {need}"
    others = f" ({len(wrong) - 1} more like it)" if len(wrong) > 1 else ""
    raise InputError(f"{place(int(wrong[0]))}: {fault}{others}. Measure it again.")


def slice_values(
    path: Path,
    table: pd.DataFrame,
    metric: str,
    slices: NDArray[np.int64],
    host_only: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """The checked measurements of `slices`, from a table that has a row for each slice."""
    whole = table.index.equals(pd.RangeIndex(len(table))) and slices.max(initial=0) < len(table)
    found = table[metric].to_numpy()[slices] if whole else table[metric].reindex(slices)
    values = np.asarray(found, dtype=np.float64)
    check_values(
        values, metric, host_only, lambda at: f"{path}, slice {slices[at]}", is_time(metric)
    )
    return values


def refuse_repeats(paths: Sequence[Path], what: str) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path}: given twice as {what}. Give each file once.")
        seen.add(path.resolve())


def refuse_overwrite(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path}: is also an input or another output. Choose another name.")
        taken.add(path.resolve())
