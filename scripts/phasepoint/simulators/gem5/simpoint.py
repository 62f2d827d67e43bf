"""SimPoint's simpoints and weights files, from which gem5 takes checkpoints."""

import argparse
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from phasepoint.formats.regions import Region
from phasepoint.simulators import instructions
from phasepoint.simulators.options import advise
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn
from phasepoint.support.files import write_text

_CHECKPOINT = re.compile(r"cpt\.simpoint_?(\d+)", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="default: --output, ending in .weights"
    )
    instructions.add_interval(parser)
    parser.add_argument(
        "--warmup",
        type=count,
        default=instructions.DEFAULT_WARMUP_INSTRUCTIONS,
        metavar="INSTRUCTIONS",
        help="before each region (%(default)s)",
    )
    parser.add_argument(
        "--checkpoints",
        type=Path,
        metavar="FOLDER",
        help="fail unless gem5 has left a checkpoint here for each region",
    )


def _check_checkpoints(folder: Path, regions: Sequence[Region]) -> None:
    taken = {
        int(match[1])
        for path in folder.iterdir()
        if (match := _CHECKPOINT.match(path.name)) and (path / "m5.cpt").is_file()
    }
    if missing := [str(r.region) for place, r in enumerate(regions) if place not in taken]:
        raise InputError(
            f"{folder}: has no checkpoint for region {', '.join(missing)}. Check that gem5 ran the "
            "profiled program and input as far as the last region."
        )


def _advise_gem5(
    regions: Sequence[Region], interval: int, args: argparse.Namespace, weights: Path | None
) -> None:
    for number, region in enumerate(regions, 1):
        warmup = min(args.warmup, region.first_slice * interval)
        start = region.first_slice * interval - warmup
        advise(f"region {region.region}: checkpoint {number}, start {start}, warm-up {warmup}")
    files = f"{args.output or 'SIMPOINTS'},{weights or 'WEIGHTS'}"
    option = shlex.quote(f"--take-simpoint-checkpoints={files},{interval},{args.warmup}")
    advise(f"gem5: {option}")


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    instructions.refuse_marker_slices(regions, args)
    interval = instructions.fixed_interval(regions, args)
    for region in regions:
        if region.slices > 1:
            raise InputError(
                f"{args.regions}: region {region.region} has several slices, but a simulation "
                "point is one interval. Use `phasepoint export pinpoints` or `sniper`."
            )
    weights = args.weights or (args.output and args.output.with_suffix(".weights"))
    if weights and weights == args.output:
        raise InputError(f"--output {weights} is the weights' name. End it in .simpoints.")
    if args.checkpoints:
        _check_checkpoints(args.checkpoints, regions)

    if weights:
        write_text(weights, "".join(f"{region.weight:g} {region.region}\n" for region in regions))
    else:
        warn("only the simulation points are written. Add --weights FILE for their weights.")
    if interval:
        _advise_gem5(regions, interval, args, weights)
    else:
        warn(
            f"{args.regions}: does not give the slices' length. The files are right only if all "
            "slices have the same; state it in --interval."
        )
    return "".join(f"{region.first_slice} {region.region}\n" for region in regions)
