"""Match measurement files to regions, whichever way the files are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.markers import EXIT
from phasepoint.formats.metrics import check_values
from phasepoint.formats.regions import Region
from phasepoint.simulators.measurements import read_measurements
from phasepoint.support.errors import InputError
from phasepoint.support.text import natural_key


@dataclass
class _Run:
    """One run's measurements, from one file or from several that each hold a part."""

    key: str
    """What the rows' numbers count: `slice` or `region`."""
    parts: list[tuple[Path, pd.DataFrame]]

    def can_take(self, table: pd.DataFrame) -> bool:
        return table.index.name == self.key and not any(
            part.index.isin(table.index).any() for _, part in self.parts
        )

    def values(
        self, metric: str, numbers: NDArray[np.int64], host_only: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        column = pd.concat([part[metric] for _, part in self.parts])
        values = np.array(column.reindex(numbers), dtype=np.float64)
        check_values(values, metric, host_only, lambda at: self.place(numbers[at]))
        return values

    def place(self, number: int) -> str:
        paths = [path for path, part in self.parts if number in part.index]
        paths = paths or [path for path, _ in self.parts]
        more = f" and {len(paths) - 1} more files" if len(paths) > 1 else ""
        return f"{paths[0]}{more}, {self.key} {number}"


def _numbered(table: pd.DataFrame, key: str, numbers: Sequence[int]) -> pd.DataFrame:
    return table.set_axis(pd.Index(numbers, name=key))


def _summed(table: pd.DataFrame, regions: Sequence[Region]) -> pd.DataFrame:
    """From a row for each launch of these regions to a row for each region."""
    starts = np.cumsum([0, *(region.slices for region in regions[:-1])])
    # A negative or missing value must not hide in a sum.
    least = np.minimum.reduceat(table.to_numpy(), starts)
    sums = np.where(least >= 0, np.add.reduceat(table.to_numpy(), starts), least)
    return _numbered(
        pd.DataFrame(sums, columns=table.columns), "region", [r.region for r in regions]
    )


def _number_rows(path: Path, table: pd.DataFrame, regions: Sequence[Region]) -> pd.DataFrame:
    """Say what the rows of a file that gives only their order must be."""
    numbers = [region.region for region in regions]
    if table.index.name == "region" and len(strangers := table.index.difference(numbers)):
        raise InputError(
            f"{path}: measures region {strangers[0]}, but the regions file has no such region "
            f"(its numbers run from {min(numbers)} to {max(numbers)}). "
            "Check that both are of the same selection."
        )
    if table.index.name is not None:
        return table
    lengths, kernels = [region.slices for region in regions], table.attrs.get("kernels_only")
    if kernels and len(table) == sum(lengths):
        return _summed(table, regions)
    if len(table) == len(regions) and not kernels:
        return _numbered(table, "region", numbers)
    if len(table) > max(region.last_slice for region in regions):
        return _numbered(table, "slice", range(len(table)))
    if kernels and sum(lengths) > len(regions):
        raise InputError(
            f"{path}: has {len(table)} kernel launches, but the {len(regions)} regions have "
            f"{sum(lengths)}. Give all of them in the regions file's order, every launch of the "
            "run, or one file for each region."
        )
    raise InputError(
        f"{path}: has {len(table)} measurements and no `slice` or `region` column, but there "
        f"are {len(regions)} regions. Give one for each region in the regions file's order, "
        "one for each slice of the run, or one file for each region."
    )


def _is_one_region(table: pd.DataFrame, regions: Sequence[Region]) -> bool:
    if table.index.name is not None:
        return False
    if table.attrs.get("kernels_only"):
        return len(table) <= max(region.slices for region in regions)
    # gem5 dumps its statistics once after the warm-up, if any, and once after the region.
    return len(table) <= (2 if table.attrs.get("dumps") else 1)


def _one_region(path: Path, table: pd.DataFrame, region: Region) -> pd.DataFrame:
    if not table.attrs.get("kernels_only"):
        return _numbered(table.tail(1), "region", [region.region])
    if len(table) != region.slices:
        raise InputError(
            f"{path}: has {len(table)} kernel launches, but region {region.region} has "
            f"{region.slices}. Check that the files are of "
            "this selection, and in its order."
        )
    return _summed(table, [region])


def _refuse_graphs(path: Path, regions: Sequence[Region]) -> None:
    if after := [region.region for region in regions if region.graph_launches]:
        raise InputError(
            f"{path}: its rows are kernel launches, but a CUDA graph is launched before region "
            f"{after[0]} ends, so launches cannot be numbered. Give a table with a `region` column."
        )


def _as_launches(region: Region) -> Region:
    """The region with its slices numbered as GPU tools number launches, from 0."""
    launches = region.launch_numbers
    return replace(region, first_slice=launches.start, last_slice=launches.stop - 1)


def _gather_runs(
    paths: Sequence[Path], tables: Sequence[pd.DataFrame], regions: Sequence[Region]
) -> list[_Run]:
    if len(paths) == len(regions) and all(_is_one_region(table, regions) for table in tables):
        if list(paths) == sorted(paths, key=str):
            # A shell lists m5out10 before m5out2.
            order = sorted(range(len(paths)), key=lambda at: natural_key(str(paths[at])))
            paths, tables = [paths[at] for at in order], [tables[at] for at in order]
        tables = list(map(_one_region, paths, tables, regions))
    runs: list[_Run] = []
    for path, found in zip(paths, tables, strict=True):
        table = _number_rows(path, found, regions)
        if found.attrs.get("kernels_only") and table.index.name == "slice":
            _refuse_graphs(path, regions)
        if run := next((run for run in runs if run.can_take(table)), None):
            run.parts.append((path, table))
        else:
            runs.append(_Run(str(table.index.name), [(path, table)]))
    return runs


def _region_values(run: _Run, metric: str, regions: Sequence[Region]) -> NDArray[np.float64]:
    host_only = np.array([bool(region.host_only) for region in regions])
    if run.key == "region":
        return run.values(metric, np.array([region.region for region in regions]), host_only)
    # A region longer than the table lacks a row early on; do not list all its slices.
    rows = sum(len(part) for _, part in run.parts)
    spans = [np.arange(r.first_slice, min(r.last_slice, r.first_slice + rows) + 1) for r in regions]
    owners = np.repeat(np.arange(len(regions)), [len(span) for span in spans])
    numbers = np.concatenate(spans)
    exits = [region.last_slice for region in regions if region.end_marker == EXIT]
    # The regions file says how many of a region's slices launch nothing, but not which.
    mixed = np.array([r.slices > 1 and r.launches not in (None, r.slices) for r in regions])
    values = run.values(metric, numbers, (host_only | mixed)[owners] | np.isin(numbers, exits))
    totals = np.asarray(np.bincount(owners, values), dtype=np.float64)
    check_values(totals, metric, host_only | ~mixed, lambda at: run.place(regions[at].last_slice))
    return totals


def read_region_runs(
    paths: Sequence[Path], metrics: Sequence[str], regions: Sequence[Region]
) -> list[NDArray[np.float64]]:
    """For each metric, an array with a row for each run and a column for each region."""
    tables = [read_measurements(path, metrics) for path in paths]
    measured, wanted = np.full(len(regions), True), regions
    if all(table.attrs.get("kernels_only") for table in tables):
        # A GPU simulator or profiler has no row for a region that stays on the host: it counts 0.
        launches = [_as_launches(region) for region in regions]
        measured = np.array([region.slices > 0 for region in launches])
        wanted = list(compress(launches, measured))
        if not wanted:
            raise InputError(f"{paths[0]}: measures kernels, but no region launches one.")
    runs = _gather_runs(paths, tables, wanted)
    values = np.zeros((len(metrics), len(runs), len(regions)))
    values[:, :, measured] = [[_region_values(run, m, wanted) for run in runs] for m in metrics]
    return list(values)
