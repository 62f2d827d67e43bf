"""XPU-Point's xpuregions.csv, for its timer and its extrapolation scripts."""

import argparse
import re
from collections.abc import Sequence

from phasepoint.formats.differences import Agreement, require_repeatable
from phasepoint.formats.markers import EXIT, XPUPOINT_EXIT, is_launch
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

_HEADER = (
    "# comment,thread-id,region-id,region-start-icount,region-end-icount,start-marker,"
    "start-marker-count,end-marker,end-marker-count,region-weight,region-multiplier,region-type\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The format has no warm-up."""


def _marker(args: argparse.Namespace, name: str | None, calls: int | None) -> str:
    if name == EXIT:
        return f"{XPUPOINT_EXIT},1"
    if not name or not calls:
        raise InputError(
            f"{args.regions}: lacks the regions' markers. Run `phasepoint select` with --markers."
        )
    if not is_launch(name) or re.search(r"[\s,]", name):
        raise InputError(
            f"{args.regions}: a slice ends at {name}, but XPU-Point knows only single kernel "
            "launches, by mangled name. For host code, use `looppoint` or `sniper`."
        )
    return f"{name},{calls}"


def _row(region: Region, args: argparse.Namespace) -> str:
    start = "SYS_init,1"
    if region.first_slice:
        start = _marker(args, region.start_marker, region.start_count)
    end = _marker(args, region.end_marker, region.end_count)
    # Its tools go by the markers, and the instruction counts only inform.
    before = region.first_instruction or 0
    return (
        f"cluster {region.region} from slice {region.first_slice},0,{region.region + 1},"
        f"{before and before + 1},{before + (region.instructions or 0)},{start},{end},"
        f"{region.weight:.5f},{region.multiplier:.5f},simulation\n"
    )


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    require_repeatable(args.regions, regions, Agreement.CALL)
    return _HEADER + "".join(_row(region, args) for region in regions)
