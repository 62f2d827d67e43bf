"""Sum measurements over each region, for each run, and refuse those that are not the region's."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.estimate.placement import UNUSED, Placed, as_launches, place_rows
from phasepoint.formats.kinds import REGION_INSTRUCTIONS, REGION_SLICES, Count, Rate, Unreadable
from phasepoint.formats.markers import EXIT, is_launch
from phasepoint.formats.metrics import check_values, is_gpu_metric
from phasepoint.formats.regions import Region
from phasepoint.formats.statistics import Measurements, Rows, matching_statistics
from phasepoint.support.errors import InputError

Floats = NDArray[np.float64]


def _column(file: Measurements, name: str) -> Floats:
    if name not in file.kinds:
        if file.zero_if_absent and re.fullmatch(file.zero_if_absent, name):
            return np.zeros(len(file.table))
        # Tables may differ in how they spell a column.
        name = next(iter(matching_statistics(name, file.kinds)), name)
    if isinstance(kind := file.kinds.get(name), Unreadable):
        raise InputError(kind.message)
    return file.table[name].to_numpy() if kind else np.full(len(file.table), np.nan)


def _region_lengths(regions: Sequence[Region], by_slice: bool) -> Floats:
    """The instructions in each region, or anything in proportion to them."""
    slices, multipliers, weights = np.array([(r.slices, r.multiplier, r.weight) for r in regions]).T
    on_gpu = any(is_gpu_metric(r.metric) or is_launch(r.end_marker or EXIT) for r in regions)
    even = all(region.interval for region in regions)
    if not on_gpu and (even or not by_slice or (slices == 1).all()):
        if all(region.instructions is not None for region in regions):
            return np.array([region.instructions for region in regions], dtype=np.float64)
        # Weights that follow the numbers of slices are SimPoint's, for intervals of one length.
        shares = multipliers * slices / (multipliers @ slices)
        if even or np.allclose(weights, shares, atol=0.006):
            return np.asarray(slices)
    raise InputError(
        "the metric is weighted by instructions, but neither the measurements nor the regions "
        "file say how many each row has. Add the columns `instructions` and `cycles`, and "
        "ask for a ratio such as instructions/cycles."
    )


class Run:
    """One run's measurements, from one file or from several that each hold a part."""

    def __init__(self, parts: Sequence[Placed], regions: Sequence[Region]) -> None:
        self.parts, self.regions, self.key = parts, regions, parts[0].key
        numbers = np.concatenate([part.numbers for part in parts])
        used = np.flatnonzero(numbers != UNUSED)
        self._host_only = np.array([bool(region.host_only) for region in regions])
        # The regions file says how many of a region's slices launch nothing, but not which.
        self._mixed = np.array(
            [r.slices > 1 and r.launches not in (None, r.slices) for r in regions]
        )
        if self.key == "region":
            wanted = pd.Index([region.region for region in regions])
            lacking = wanted.difference(numbers.tolist()).to_numpy()
            self._numbers = np.concatenate([numbers[used], lacking])
            self._rows = np.concatenate([used, np.full(len(lacking), -1)])
            self._owners = wanted.get_indexer(pd.Index(self._numbers))
            self._idle = self._host_only[self._owners]
        else:
            # A region longer than the table lacks a row early on; do not list all its slices.
            spans = [r.first_slice + np.arange(min(r.slices, len(used) + 1)) for r in regions]
            self._numbers = np.concatenate(spans)
            found = pd.Index(numbers[used]).get_indexer(pd.Index(self._numbers))
            self._rows = np.append(used, -1)[found]
            self._owners = np.repeat(np.arange(len(regions)), [len(span) for span in spans])
            exits = [region.last_slice for region in regions if region.end_marker == EXIT]
            self._idle = (self._host_only | self._mixed)[self._owners]
            self._idle |= np.isin(self._numbers, exits)

    def place(self, number: int) -> str:
        paths = [part.file.path for part in self.parts if number in part.numbers]
        paths = paths or [part.file.path for part in self.parts]
        more = f" and {len(paths) - 1} more files" if len(paths) > 1 else ""
        return f"{paths[0]}{more}, {self.key} {number}"

    def _values(self, name: str) -> Floats:
        """One for each row that a region needs. Row -1 is a missing one."""
        if name in (REGION_INSTRUCTIONS, REGION_SLICES):
            sizes = np.array([region.slices for region in self.regions], dtype=np.float64)
            if name == REGION_INSTRUCTIONS:
                sizes = _region_lengths(self.regions, self.key == "slice")
            return np.asarray((sizes / np.bincount(self._owners))[self._owners])
        columns = [_column(part.file, name) for part in self.parts]
        return np.asarray(np.concatenate([*columns, [np.nan]])[self._rows])

    def _checked(self, values: Floats, name: str, positive: bool = False) -> Floats:
        check_values(values, name, self._idle, lambda at: self.place(self._numbers[at]), positive)
        return values

    def _summed(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._owners, values), dtype=np.float64)

    def unchecked(self, name: str) -> Floats:
        """NaN for a region that lacks a value."""
        return self._summed(self._values(name))

    def count(self, name: str, kind: Count) -> Floats:
        totals = self._summed(self._checked(self._values(name), name, kind.positive))
        if self.key == "slice":
            exempt = self._host_only | ~self._mixed
            ends = [region.last_slice for region in self.regions]
            check_values(totals, name, exempt, lambda at: self.place(ends[at]), kind.positive)
        return totals

    def rate(self, name: str, kind: Rate) -> tuple[Floats, Floats]:
        """Each region's dividend and divisor."""
        values = self._values(name)
        if kind.of:
            above = self._checked(self._values(kind.of), kind.of)
            if len(zeros := np.flatnonzero(self._checked(values, name) == 0)):
                raise InputError(
                    f"{self.place(self._numbers[zeros[0]])}: {name} is 0, so what it is a rate "
                    f"of does not follow from {kind.of}. Measure that too."
                )
            return self._summed(above), self._summed(above / values)
        below = np.sum([self._checked(self._values(per), per) for per in kind.per], axis=0)
        # A mean of nothing is printed as NaN, and counts for nothing.
        values = self._checked(np.where((below == 0) & np.isnan(values), 0, values), name)
        return self._summed(values * below), self._summed(below)


class Measured:
    """Its arrays have a row for each run and a column for each region."""

    def __init__(self, files: Sequence[Measurements], regions: Sequence[Region]) -> None:
        self.files, self.regions = files, regions
        self._measured, wanted = np.full(len(regions), True), regions
        if all(file.rows is Rows.LAUNCHES for file in files):
            # A GPU simulator or profiler has no row for a region that stays on the host.
            launches = [as_launches(region) for region in regions]
            self._measured = np.array([region.slices > 0 for region in launches])
            wanted = list(compress(launches, self._measured))
            if not wanted:
                raise InputError(f"{files[0].path}: measures kernels, but no region launches one.")
        self.runs = [Run(parts, wanted) for parts in place_rows(files, wanted)]

    def _of_all_regions(self, runs: Sequence[Floats]) -> Floats:
        values = np.zeros((len(runs), len(self.regions)))
        values[:, self._measured] = runs
        return values

    def count(self, name: str, kind: Count) -> Floats:
        return self._of_all_regions([run.count(name, kind) for run in self.runs])

    def rate(self, name: str, kind: Rate) -> tuple[Floats, Floats]:
        above, below = zip(*(run.rate(name, kind) for run in self.runs), strict=True)
        return self._of_all_regions(above), self._of_all_regions(below)
