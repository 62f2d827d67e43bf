"""`phasepoint import FORMAT`: another tool's regions in; `regions.csv` out."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from phasepoint.formats.metrics import refuse_overwrite
from phasepoint.formats.regions import Region, refuse_lost_rows, write_regions
from phasepoint.simulators.gem5.simpoint_files import read_simpoints
from phasepoint.simulators.sde.pinpoints_file import read_pinpoints
from phasepoint.simulators.xpupoint import importer as xpupoint
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError


def register_parser(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(dest="format", metavar="FORMAT", required=True)
    simpoints = formats.add_parser("simpoints", help="SimPoint's .simpoints and .weights files")
    simpoints.add_argument("--weights", type=Path, required=True, metavar="FILE")
    simpoints.add_argument(
        "--interval", type=count, metavar="N", help="the instructions in each interval"
    )
    pinpoints = formats.add_parser("pinpoints", help="the CSV of PinPoints, LoopPoint or XPU-Point")
    pinpoints.set_defaults(weights=None)
    for one in (simpoints, pinpoints):
        one.add_argument("file", type=Path, metavar="FILE")
        one.add_argument(
            "--slices",
            type=count,
            metavar="N",
            help="the intervals in the whole run, which totals need if the file does not say",
        )
        one.add_argument(
            "--partial",
            action="store_true",
            help="light regions were dropped on purpose; scale the others up to stand for them",
        )
        one.add_argument("--output", type=Path, required=True, metavar="regions.csv")
    xpupoint.register_parser(formats.add_parser("xpupoint", help="an XPU-Point profile"))


def _whole(args: argparse.Namespace, regions: Sequence[Region]) -> Sequence[Region]:
    source, total = args.weights or args.file, sum(region.weight for region in regions)
    if args.partial and 0 < total < 1:
        return [
            replace(r, weight=r.weight / total, multiplier=r.multiplier / total) for r in regions
        ]
    try:
        refuse_lost_rows(source, dict(enumerate(regions)), [repr(r.weight) for r in regions])
    except InputError as error:
        advice = " If they were dropped on purpose, add --partial." if 0 < total < 1 else ""
        raise InputError(f"{error}{advice}") from None
    return regions


def _scaled(args: argparse.Namespace, regions: Sequence[Region]) -> Sequence[Region]:
    if args.slices is None or not regions[0].unscaled:
        return regions
    if args.slices <= regions[-1].last_slice:
        raise InputError(
            f"--slices {args.slices}: {args.file} has a region in interval "
            f"{regions[-1].last_slice}, counting from 0, so the run has more."
        )
    factor = args.slices / sum(region.multiplier for region in regions)
    return [replace(r, multiplier=r.multiplier * factor, unscaled=None) for r in regions]


def run(args: argparse.Namespace) -> None:
    if args.format == "xpupoint":
        xpupoint.run(args)
        return
    refuse_overwrite([args.output], [args.file, args.weights])
    if args.weights:
        found = read_simpoints(args.file, args.weights, args.interval or None)
    else:
        found = read_pinpoints(args.file)
    for key in ("region", "first_slice"):
        numbers = [getattr(region, key) for region in found]
        if len(set(numbers)) < len(numbers):
            raise InputError(
                f"{args.file}: lists {'cluster' if key == 'region' else 'interval'} "
                f"{max(numbers, key=numbers.count)} twice. Give one selection of one program."
            )
    regions = _scaled(args, _whole(args, sorted(found, key=lambda region: region.first_slice)))
    write_regions(args.output, regions)
    print(f"{args.output} has {len(regions)} regions, numbered by cluster, in the run's order.")
    if regions[0].unscaled:
        print("They give rates and ratios. For totals too, add --slices, the run's intervals.")
