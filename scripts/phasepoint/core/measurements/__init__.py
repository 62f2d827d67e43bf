"""Measurements from a table, a simulator or a profiler (docs/inputs.md)."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from phasepoint.core.measurements import table


def read_measurements(path: Path, metrics: Sequence[str]) -> pd.DataFrame:
    """A float column for each metric, NaN where a value is missing.

    The index is named `slice` or `region`, or has no name if the file gives only an order.
    """
    return table.read(path, list(dict.fromkeys(metrics)))
