"""Which slice or region each row of a measurements file is, whichever way files are laid out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.launches import check_regions
from phasepoint.formats.regions import Region
from phasepoint.formats.statistics import Measurements, Rows
from phasepoint.support.errors import InputError
from phasepoint.support.text import natural_key

UNUSED = -1
_WEIGHT_ROUNDING = 0.01
_REGION_NAME = re.compile(r"region[-_]?(\d{1,9})(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Placed:
    file: Measurements
    key: str
    """What the numbers count: `slice` or `region`."""
    numbers: NDArray[np.int64]
    """One for each row. A region's launches share its number, and rows of none have `UNUSED`."""
    own_file: bool = False
    """Whether the file is that of one region."""


def as_launches(region: Region) -> Region:
    """The region with its slices numbered as GPU tools number launches, from 0."""
    launches = region.launch_numbers
    return replace(region, first_slice=launches.start, last_slice=launches.stop - 1)


def _stranger(file: Measurements, number: int, regions: Sequence[Region]) -> InputError:
    numbers = [region.region for region in regions]
    return InputError(
        f"{file.path}: measures region {number}, but the regions file has no such region "
        f"(its numbers run from {min(numbers)} to {max(numbers)}). "
        "Check that both are of the same selection."
    )


def _one_region(file: Measurements, region: Region) -> Placed:
    numbers = np.full(len(file.table), region.region)
    if file.rows is Rows.DUMPS:
        numbers[:-1] = UNUSED
    elif file.rows is Rows.LAUNCHES and len(numbers) != region.slices and not region.graph_launches:
        raise InputError(
            f"{file.path}: has {len(numbers)} kernel launches, but region {region.region} has "
            f"{region.slices}. Check that the files are whole, of this selection, and in its order."
        )
    return Placed(file, "region", numbers, own_file=True)


def _by_order(file: Measurements, regions: Sequence[Region]) -> Placed:
    numbers, lengths = np.array([(region.region, region.slices) for region in regions]).T
    rows, kernels = len(file.table), file.rows is Rows.LAUNCHES
    if kernels and rows == sum(lengths):
        return Placed(file, "region", np.repeat(numbers, lengths))
    if rows == len(regions) and not kernels:
        return Placed(file, "region", numbers)
    if rows > max(region.last_slice for region in regions):
        return Placed(file, "slice", np.arange(rows))
    if kernels and sum(lengths) > len(regions):
        raise InputError(
            f"{file.path}: has {rows} kernel launches, but the {len(regions)} regions have "
            f"{sum(lengths)}. Give all of them in the regions file's order, every launch of the "
            "run, or one file for each region."
        )
    raise InputError(
        f"{file.path}: has {rows} measurements and no `slice` or `region` column, but there "
        f"are {len(regions)} regions. Give one for each region in the regions file's order, "
        "one for each slice of the run, or one file for each region."
    )


def _named_region(file: Measurements) -> int | None:
    named = _REGION_NAME.match(file.path.name) or _REGION_NAME.match(file.path.parent.name)
    return int(named[1]) if named else None


def _check_copied(file: Measurements, regions: Mapping[int, Region]) -> None:
    """Region numbers recur in every selection, but their slices and weights do not."""
    for column, values in file.copied.items():
        for number, value in zip(values.index, values.tolist(), strict=True):
            wanted = getattr(regions[number], column)
            # A weight may be in percent, or not scaled to a sum of 1.
            is_share = column == "weight" and len(values) == len(regions) and values.sum() > 0
            found = value / values.sum() if is_share else value
            if (is_share or column != "weight") and abs(found - wanted) > _WEIGHT_ROUNDING:
                raise InputError(
                    f"{file.path}: gives region {number} a {column} of {value:g}, but the regions "
                    f"file has {wanted:g}. Check that both are of the same selection."
                )


def _place(file: Measurements, regions: Sequence[Region]) -> Placed:
    by_number = {region.region: region for region in regions}
    if file.trace:
        check_regions(file.trace, regions)
    if key := file.table.index.name:
        if key == "region" and len(strangers := file.table.index.difference(list(by_number))):
            raise _stranger(file, strangers[0], regions)
        _check_copied(file, by_number)
        return Placed(file, str(key), file.table.index.to_numpy())
    if (number := _named_region(file)) is None:
        return _by_order(file, regions)
    if number not in by_number:
        raise _stranger(file, number, regions)
    return _one_region(file, by_number[number])


def _may_be_one_region(file: Measurements, regions: Sequence[Region]) -> bool:
    most = {Rows.LAUNCHES: max(region.slices for region in regions), Rows.DUMPS: 2}
    unlabelled = file.table.index.name is None and _named_region(file) is None
    return unlabelled and len(file.table) <= most.get(file.rows, 1)


def _check_launches(part: Placed, regions: Sequence[Region]) -> None:
    if after := [region.region for region in regions if region.graph_launches]:
        raise InputError(
            f"{part.file.path}: its rows are kernel launches, but a CUDA graph is launched before "
            f"region {after[0]} ends, so launches cannot be numbered. Give a table with a "
            "`region` column."
        )
    for group in part.file.inseparable:
        for region in regions:
            inside = [region.first_slice <= launch <= region.last_slice for launch in group]
            if any(inside) and not all(inside):
                raise InputError(
                    f"{part.file.path}: kernel {group[inside.index(True)] + 1}, of region "
                    f"{region.region}, overlaps kernel {group[inside.index(False)] + 1}, so they "
                    "share their statistics. Simulate one kernel at a time (in Accel-Sim, "
                    "-gpgpu_concurrent_kernel_sm 0)."
                )


def _within(slices: NDArray[np.int64], regions: Sequence[Region]) -> NDArray[np.int64]:
    edges = sorted(edge for r in regions for edge in (r.first_slice, r.last_slice + 1))
    return np.where(np.searchsorted(edges, slices, side="right") % 2, slices, UNUSED)


def place_rows(files: Sequence[Measurements], regions: Sequence[Region]) -> list[list[Placed]]:
    """The files, gathered into runs: those that measure different things are of one run."""
    if len(files) == len(regions) and all(_may_be_one_region(file, regions) for file in files):
        names = [str(file.path) for file in files]
        if names == sorted(names):
            # A shell lists m5out10 before m5out2.
            files = sorted(files, key=lambda file: natural_key(str(file.path)))
        return [list(map(_one_region, files, regions))]
    runs: list[tuple[list[Placed], set[int]]] = []
    for part in (_place(file, regions) for file in files):
        if part.file.rows is Rows.LAUNCHES and part.key == "slice":
            _check_launches(part, regions)
        if part.key == "slice":
            # Two jobs may simulate the same warm-up, which does not make them repeats.
            part = replace(part, numbers=_within(part.numbers, regions))
        measured = set(part.numbers[part.numbers != UNUSED].tolist())
        for parts, taken in runs:
            if parts[0].key == part.key and taken.isdisjoint(measured):
                parts.append(part)
                taken |= measured
                break
        else:
            runs.append(([part], measured))
    return [parts for parts, _ in runs]
