"""Match measurement files to regions, whichever way the files are laid out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.core.errors import InputError
from phasepoint.core.markers import EXIT
from phasepoint.core.measurements import read_measurements
from phasepoint.core.metrics import check_values, slice_values
from phasepoint.core.regions import Region


def _host_only(regions: Sequence[Region]) -> NDArray[np.bool_]:
    return np.array([bool(r.host_only) or r.end_marker == EXIT for r in regions])


def _from_slices(
    path: Path, table: pd.DataFrame, metric: str, regions: Sequence[Region]
) -> NDArray[np.float64]:
    totals = []
    for region, host_only in zip(regions, _host_only(regions), strict=True):
        # A region longer than the table lacks a row early on; do not list all its slices.
        last = min(region.last_slice, region.first_slice + len(table))
        slices = np.arange(region.first_slice, last + 1)
        totals.append(slice_values(path, table, metric, slices, np.array(host_only)).sum())
    return np.array(totals)


def _from_regions(
    paths: Sequence[Path], values: NDArray[np.float64], metric: str, regions: Sequence[Region]
) -> NDArray[np.float64]:
    check_values(
        values, metric, _host_only(regions), lambda at: f"{paths[at]}, region {regions[at].region}"
    )
    return values


def _one_run(
    path: Path, table: pd.DataFrame, metric: str, regions: Sequence[Region]
) -> NDArray[np.float64]:
    numbers = [region.region for region in regions]
    if table.index.name == "region":
        strangers = table.index.difference(numbers)
        if len(strangers):
            raise InputError(
                f"{path}: measures region {strangers[0]}, but the regions file has no such region "
                f"(its numbers run from {min(numbers)} to {max(numbers)}). "
                "Check that both are of the same selection."
            )
        values = table[metric].reindex(numbers).to_numpy(dtype=np.float64)
    elif table.index.name is None and len(table) == len(regions):
        values = table[metric].to_numpy(dtype=np.float64)
    elif table.index.name == "slice" or len(table) > max(r.last_slice for r in regions):
        return _from_slices(path, table, metric, regions)
    else:
        raise InputError(
            f"{path}: has {len(table)} measurements and no `slice` or `region` column, but there "
            f"are {len(regions)} regions. Give one for each region in the regions file's order, "
            "one for each slice of the run, or one file for each region."
        )
    return _from_regions([path] * len(regions), values, metric, regions)


def read_region_runs(
    paths: Sequence[Path], metrics: Sequence[str], regions: Sequence[Region]
) -> list[NDArray[np.float64]]:
    """For each metric, an array with a row for each run and a column for each region."""
    tables = [read_measurements(path, metrics) for path in paths]
    if len(paths) > 1 and len(regions) > 1 and all(len(table) == 1 for table in tables):
        if all(table.index.name is None for table in tables):
            if len(paths) != len(regions):
                raise InputError(
                    f"{len(paths)} files of one measurement each were given for {len(regions)} "
                    "regions. Give one file for each region, in the regions file's order."
                )
            joined = pd.concat(tables)
            return [
                _from_regions(paths, joined[metric].to_numpy(), metric, regions)[np.newaxis]
                for metric in metrics
            ]
    return [
        np.array([_one_run(p, t, metric, regions) for p, t in zip(paths, tables, strict=True)])
        for metric in metrics
    ]
