"""Which kernel launches regions hold, for the GPU consumers."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import accumulate

from phasepoint.formats.differences import Agreement, require_repeatable
from phasepoint.formats.markers import EXIT, is_graph, is_launch
from phasepoint.formats.metrics import is_gpu_metric
from phasepoint.formats.regions import Region
from phasepoint.simulators.options import run_markers
from phasepoint.support.errors import InputError, warn


def _refuse_graphs(args: argparse.Namespace, region: Region, markers: Iterable[str]) -> None:
    if region.graph_launches or any(map(is_graph, markers)):
        raise InputError(
            f"{args.regions}: a CUDA graph is launched before region {region.region} ends. "
            "This profile has the graph as one slice, so the region's launches cannot be numbered. "
            "Profile it again with `--gpu-counts bursts`, or with graphs turned off."
        )


def _without_run_markers(region: Region, args: argparse.Namespace) -> range:
    ends = [marker for marker in (region.start_marker, region.end_marker) if marker]
    _refuse_graphs(args, region, ends)
    if region.launches is not None:
        return region.launch_numbers
    single = region.slices == 1
    if region.host_only or (single and region.end_marker and not is_launch(region.end_marker)):
        return range(0)
    if single and region.other_markers is not None:
        return region.launch_numbers
    if region.other_markers or not all(marker == EXIT or is_launch(marker) for marker in ends):
        raise InputError(
            f"{args.regions}: not every slice up to the end of region {region.region} launches one "
            "kernel. Add --markers with the run's markers.txt, so that launches can be counted."
        )
    return range(region.first_slice, region.last_slice + (region.end_marker != EXIT))


def find_launches(regions: Sequence[Region], args: argparse.Namespace) -> dict[Region, range]:
    """The regions that launch kernels, with their launches numbered from 0."""
    by_name = getattr(args, "by_name", False)
    require_repeatable(args.regions, regions, Agreement.CALL if by_name else Agreement.NUMBER)
    if markers := run_markers(args, regions):
        _refuse_graphs(args, regions[-1], markers[: regions[-1].last_slice + 1])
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
    if regions[0].late_trace:
        warn(
            f"{args.regions}: counts launches from the start of a trace, and the program may have "
            "launched kernels before that. If so, select again with --launches-before."
        )
    if not all(is_gpu_metric(region.metric) for region in regions):
        warn(
            f"{args.regions}: was selected for {regions[0].metric or 'no metric in particular'}, "
            "so it may misjudge GPU time. Use the selection for gpu_ns: "
            "results/NAME/gpu_ns/regions.csv, or `phasepoint select --metric gpu_ns`."
        )
    return {region: launches for region, launches in found.items() if launches}
