"""LoopPoint's CSV or JSON, by address and count, for gem5 and LoopPoint's own tools."""

import argparse
import json
import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phasepoint.formats.blocks import notes_beside
from phasepoint.formats.markers import slices_by_marker
from phasepoint.formats.regions import Region, refuse_unscaled
from phasepoint.simulators.addresses import (
    NO_IMAGE,
    Boundaries,
    Point,
    add_sources,
    find_boundaries,
)
from phasepoint.simulators.gem5.loading import link_address, profiled_program
from phasepoint.simulators.options import run_markers
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn

_LEAST_WARMUP_SLICES = 2  # LoopPoint's own default
_NOWHERE = Point(NO_IMAGE, 0, 0, 0)
"""What LoopPoint writes where a profile has no marker."""
_HEADER = (
    "# comment,thread-id,region-id,start-pc,start-image-name,start-image-offset,start-pc-count,"
    "end-pc,end-image-name,end-image-offset,end-pc-count,end-pc-relative-count,region-length,"
    "region-weight,region-multiplier,region-type\n"
)


def module_address(text: str) -> tuple[str, int]:
    module, address = text.rsplit("=", 1)
    return module, int(address, 16)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument(
        "--warmup",
        type=count,
        metavar="SLICES",
        help="before each region (a turn of the program's own loop, and at least 2)",
    )
    parser.add_argument(
        "--load-address",
        type=module_address,
        action="append",
        default=[],
        metavar="MODULE=0xADDRESS",
        help="where the simulator loads a module (repeatable)",
    )
    parser.add_argument(
        "--program",
        type=Path,
        metavar="FILE",
        help="the executable, whose load address follows from it (default: the profiled one)",
    )
    parser.add_argument("--json", action="store_true", help="gem5's JSON in place of CSV")


def _pc(point: Point, args: argparse.Namespace) -> int:
    base: int | None = dict(args.load_address).get(point.image)
    if base is not None:
        return base + point.offset
    if point.pc is None:
        raise InputError(
            f"gem5 needs absolute addresses. If {point.image} is the executable, give it in "
            f"--program. Otherwise say where it is loaded: --load-address {point.image}=0xADDRESS."
        )
    return point.pc


def _stretch(boundaries: Boundaries, first: int, end: int, region: Region | None = None) -> str:
    fields = []
    for point in (boundaries.at(first) or _NOWHERE, boundaries.at(end) or _NOWHERE):
        if re.search(r"[\s,|]", point.image):
            raise InputError(
                f"the module name {point.image!r} has a blank, comma or bar, which the CSV cannot "
                "hold. Use --json."
            )
        pc = _pc(point, boundaries.args)
        fields.append(f"{pc:#x},{point.image},{point.offset:#x},{point.count}")
    length = (region and region.instructions) or boundaries.instructions(first, end) or 0
    # `end_passes` counts the run's own markers, which a Pin profile's replace.
    passes = region and not boundaries.vectors and boundaries.at(end) and region.end_passes
    return f"{','.join(fields)},{passes or boundaries.passes(first, end)},{length}"


def _csv(regions: Sequence[Region], boundaries: Boundaries, warmup: int) -> str:
    rows, warmups = [], []
    last_id = max(region.region for region in regions) + 1
    for region in regions:
        first, number = region.first_slice, region.region + 1
        stretch = _stretch(boundaries, first, region.last_slice + 1, region)
        rows.append(
            f"cluster {region.region} from slice {first},global,{number},{stretch},"
            f"{region.weight:.5f},{region.multiplier:.3f},simulation\n"
        )
        if (start := _warmup_start(boundaries, first, warmup)) < first:
            warmups.append(
                f"Warmup for regionid {number},global,{last_id + number},"
                f"{_stretch(boundaries, start, first)},0.00000,0.000,warmup:{number}\n"
            )
    return "".join([_HEADER, *rows, *warmups])


def _warmup_start(boundaries: Boundaries, first: int, warmup: int) -> int:
    """gem5 takes the checkpoint there, so it must be a marker and not the start of the run."""
    earliest = 0 if boundaries.at(0) else 1
    return min(first, max(earliest, first - warmup))


def _json(regions: Sequence[Region], boundaries: Boundaries, warmup: int) -> str:
    def pair(first: int, end: int, key: str) -> dict[str, dict[str, int]]:
        points = {"start": boundaries.at(first) or _NOWHERE, "end": boundaries.at(end) or _NOWHERE}
        return {side: {"pc": _pc(p, boundaries.args), key: p.count} for side, p in points.items()}

    document: dict[int, dict[str, Any]] = {}
    for region in regions:
        first = region.first_slice
        document[region.region + 1] = {
            "simulation": pair(first, region.last_slice + 1, "global"),
            "multiplier": region.multiplier,
        }
        if (start := _warmup_start(boundaries, first, warmup)) < first:
            document[region.region + 1]["warmup"] = pair(start, first, "count")
    return json.dumps(document, indent=2) + "\n"


def _default_warmup(regions: Sequence[Region], args: argparse.Namespace) -> int:
    """Back to the last slice of the same code, which is likely to have used the same data."""
    if args.vectors:
        return _LEAST_WARMUP_SLICES
    if not (markers := run_markers(args, regions)):
        warn("the regions have no warm-up, so their caches start cold. Add --markers for one.")
        return 0
    passes, turns = slices_by_marker(markers), [_LEAST_WARMUP_SLICES]
    for region in regions:
        own = passes[markers[region.first_slice]]
        if earlier := bisect_left(own, region.first_slice):
            turns.append(region.first_slice - own[earlier - 1])
    return max(turns)


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    # A Pin profile has the addresses of its own run.
    program = args.program or (None if args.vectors else profiled_program(args.regions))
    if program and (base := link_address(program)) is not None:
        args.load_address = [(program.name, base), *args.load_address]
    listed = args.regions.with_name("markers.txt")
    if not (args.markers or args.vectors) and notes_beside(args.regions) and listed.is_file():
        args.markers = listed
    warmup = _default_warmup(regions, args) if args.warmup is None else args.warmup
    boundaries = find_boundaries(regions, args, warmup)
    refuse_unscaled(args.regions, regions, "each multiplier")
    text = (_json if args.json else _csv)(regions, boundaries, warmup)
    for region in regions:
        if not boundaries.at(region.first_slice):
            warn(
                f"region {region.region} starts with the program, where there is no marker. "
                "Simulate it without a checkpoint."
            )
    return text
