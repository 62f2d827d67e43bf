"""Which kernel launches regions hold, for the GPU consumers."""

import argparse
from collections.abc import Sequence
from itertools import accumulate

from phasepoint.core.errors import InputError, warn
from phasepoint.core.markers import EXIT, INTERVAL, is_graph, is_launch, split_address
from phasepoint.core.metrics import is_gpu_metric
from phasepoint.core.regions import Region
from phasepoint.export.options import run_markers


def _refuse_graphs(args: argparse.Namespace, marker: str | None, at: int) -> None:
    if marker and is_graph(marker):
        raise InputError(
            f"{args.regions}: slice {at} launches a CUDA graph, whose kernels `{args.format}` "
            "counts one by one, so launches cannot be numbered from there on. Profile the program "
            "with graphs turned off."
        )


def _without_run_markers(region: Region, args: argparse.Namespace) -> range:
    _refuse_graphs(args, region.start_marker, region.first_slice - 1)
    _refuse_graphs(args, region.end_marker, region.last_slice)
    ends = [marker for marker in (region.start_marker, region.end_marker) if marker]
    if any(marker == INTERVAL or split_address(marker) for marker in ends):
        return range(0)
    others = getattr(region, "other_markers", None)
    if others or not all(marker == EXIT or is_launch(marker) for marker in ends):
        raise InputError(
            f"{args.regions}: not every slice up to the end of region {region.region} launches one "
            "kernel. Add --markers with the run's markers.txt, so that launches can be counted."
        )
    if region.host_only:
        return range(0)
    return range(region.first_slice, region.last_slice + (region.end_marker != EXIT))


def find_launches(regions: Sequence[Region], args: argparse.Namespace) -> dict[Region, range]:
    """The regions that launch kernels, with their launches numbered from 0."""
    if markers := run_markers(args, regions):
        for at, marker in enumerate(markers[: regions[-1].last_slice + 1]):
            _refuse_graphs(args, marker, at)
        before = [0, *accumulate(map(is_launch, markers))]
        found = {r: range(before[r.first_slice], before[r.last_slice + 1]) for r in regions}
    else:
        found = {region: _without_run_markers(region, args) for region in regions}
    if not any(found.values()):
        raise InputError(
            f"{args.regions}: no region launches a kernel, so there is nothing for "
            f"`{args.format}`. Select from a profile with GPU vectors, cut at kernel launches."
        )
    if idle := [str(region.region) for region, launches in found.items() if not launches]:
        warn(f"left out region {', '.join(idle)}: no kernel is launched, so it adds no GPU work.")
    if not all(is_gpu_metric(region.metric) for region in regions):
        warn(
            f"{args.regions}: was selected for {regions[0].metric or 'no metric in particular'}, "
            "so it may misjudge GPU time. Use the selection for gpu_ns: "
            "results/NAME/gpu_ns/regions.csv, or `phasepoint select --metric gpu_ns`."
        )
    return {region: launches for region, launches in found.items() if launches}
