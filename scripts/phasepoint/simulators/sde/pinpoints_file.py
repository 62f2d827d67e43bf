"""The CSV of PinPoints (by count), LoopPoint (by address) or XPU-Point (by kernel), as regions."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from statistics import median

from phasepoint.formats.markers import EXIT, INTERVAL, XPUPOINT_EXIT
from phasepoint.formats.regions import Region
from phasepoint.simulators.addresses import NO_IMAGE
from phasepoint.support.errors import InputError, warn
from phasepoint.support.text import open_text

_REGION = re.compile(r"cluster (\d{1,9}) from slice (\d{1,15})", re.IGNORECASE)
_TOTAL = re.compile(r"Total instructions in workload = (\d+)", re.IGNORECASE)
_ASIDE = re.compile(r"#|warmup", re.IGNORECASE)
_BY_KERNEL, _BY_ADDRESS = 12, 16
_EVEN = 0.01
"""The share of an interval by which a basic block may carry a region past its nominal end."""


def _amount(cell: str) -> float:
    if not 0 <= (value := float(cell)) < 2**63:
        raise ValueError(f"{cell} is out of range")
    return value


def _count(cell: str) -> int:
    # A spreadsheet shortens a long count to 3.08E+11, which names another place.
    if not (digits := re.fullmatch(r"(\d{1,18})(?:\.0)?", cell)):
        raise ValueError(f"{cell!r} is not a whole number, written out")
    return int(digits[1])


def _address(pc: str, image: str, offset: str, count: str) -> tuple[str | None, int | None]:
    if not int(pc, 16):
        return None, None
    place = int(pc if image == NO_IMAGE else offset, 16)
    return f"{PurePosixPath(image).name}+{place:#x}", _count(count)


def _by_address(base: Region, cells: Sequence[str]) -> Region:
    start, end = _address(*cells[3:7]), _address(*cells[7:11])
    return replace(
        base,
        start_marker=start[0],
        start_count=start[1],
        end_marker=end[0] or EXIT,
        end_count=end[1] or 1,
        end_passes=_count(cells[11]) or None,
        instructions=_count(cells[12]) or None,
        weight=_amount(cells[13]),
        multiplier=_amount(cells[14]),
    )


def _by_count(base: Region, cells: Sequence[str]) -> Region:
    before, end = max(_count(cells[3]) - 1, 0), _count(cells[4])
    if end > before:
        base = replace(base, first_instruction=before, instructions=end - before)
    elif len(cells) != _BY_KERNEL:
        raise ValueError("the region ends before it starts")
    if len(cells) != _BY_KERNEL:
        marker = INTERVAL if cells[1].lower() == "global" else None
        return replace(base, weight=_amount(cells[5]), end_marker=marker, unscaled=1)
    return replace(
        base,
        start_marker=cells[5] if base.first_slice else None,
        start_count=_count(cells[6]) if base.first_slice else None,
        end_marker=EXIT if cells[7] == XPUPOINT_EXIT else cells[7],
        end_count=_count(cells[8]),
        weight=_amount(cells[9]),
        multiplier=_amount(cells[10]),
    )


def _region(cells: Sequence[str]) -> Region:
    if not (named := _REGION.fullmatch(cells[0])):
        raise ValueError("it must start with `cluster C from slice S` and a comma")
    if len(cells) not in (6, 7, _BY_KERNEL, _BY_ADDRESS):
        raise ValueError(f"it has {len(cells)} fields, not 6, {_BY_KERNEL} or {_BY_ADDRESS}")
    base = Region(int(named[1]), int(named[2]), int(named[2]), 0, 0)
    return (_by_address if len(cells) == _BY_ADDRESS else _by_count)(base, cells)


def _weighed(regions: Sequence[Region], total: int | None) -> list[Region]:
    """A weight is a share of the run's instructions, so a longer region is counted less often."""
    lengths = [region.instructions or 1 for region in regions]
    interval: int | None = int(float(f"{median(lengths):.3g}"))
    for region, length in zip(regions, lengths, strict=True):
        if interval:
            drift = (region.first_instruction or 0) - region.first_slice * interval
            if max(abs(drift), abs(length - interval)) > _EVEN * interval:
                interval = None
    return [
        replace(
            region,
            multiplier=region.weight * (total or median(lengths)) / length,
            interval=interval,
            unscaled=None if total else 1,
        )
        for region, length in zip(regions, lengths, strict=True)
    ]


def _cells(line: str) -> list[str]:
    """None of a title or a header. A row that is mistaken for one shows in the weights' sum."""
    if not (start := re.search(r"""slice \d+["\s]*?([,;\t])""", line, re.IGNORECASE)):
        return []
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=start[1]))]
    while not cells[-1]:
        cells.pop()
    return cells if start[1] == "," else [re.sub(r"^0,", "0.", cell) for cell in cells]


def read_pinpoints(path: Path) -> list[Region]:
    regions, layouts, total = [], set(), None
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            if stated := _TOTAL.search(line):
                total = int(stated[1])
            try:
                if (cells := _cells(line)) and not _ASIDE.match(cells[0]):
                    regions.append(_region(cells))
                    layouts.add((cells[1].lower().removesuffix(".0"), len(cells)))
            except (ValueError, csv.Error) as error:
                raise InputError(f"{path}, line {number}: is not a region: {error}.") from None
    if not regions:
        raise InputError(
            f"{path}: has no row that starts with `cluster C from slice S`, as PinPoints' do."
        )
    (thread, _), *others = layouts
    if others:
        raise InputError(f"{path}: mixes threads or formats. Give one selection of one thread.")
    if thread not in ("0", "global"):
        warn(f"{path}: counts thread {thread}. Give --thread {thread} to `export pinpoints`.")
    return _weighed(regions, total) if regions[0].unscaled else regions
