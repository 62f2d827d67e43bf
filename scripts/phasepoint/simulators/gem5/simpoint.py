"""SimPoint's simpoints and weights files, from which gem5 takes checkpoints."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from phasepoint.formats.metrics import refuse_overwrite
from phasepoint.formats.regions import Region
from phasepoint.simulators import instructions
from phasepoint.simulators.export_warmup import add_reuse, common_warmup
from phasepoint.simulators.gem5.checkpoints import check_checkpoints, restore_numbers
from phasepoint.simulators.options import advise
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn
from phasepoint.support.files import write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="default: --output, ending in .weights"
    )
    instructions.add_interval(parser)
    parser.add_argument(
        "--warmup",
        type=count,
        metavar="INSTRUCTIONS",
        help="before each region (as --reuse shows, or else "
        f"{instructions.DEFAULT_WARMUP_INSTRUCTIONS})",
    )
    add_reuse(parser)
    parser.add_argument(
        "--checkpoints",
        type=Path,
        metavar="FOLDER",
        help="fail unless gem5 has left a checkpoint here for each region, and no other",
    )
    parser.add_argument(
        "--numbers",
        type=Path,
        metavar="FILE",
        help="write a line for each region, with its number and the one that gem5's -r takes",
    )


def _advise_gem5(
    regions: Sequence[Region], interval: int, args: argparse.Namespace, weights: Path | None
) -> None:
    spans = [instructions.Span(region.first_slice * interval, interval) for region in regions]
    wanted = common_warmup(spans, [region.weight for region in regions], args)
    for number, region in zip(restore_numbers(len(regions)), regions, strict=True):
        warmup = min(wanted, region.first_slice * interval)
        start = region.first_slice * interval - warmup
        advise(f"region {region.region}: checkpoint {number}, start {start}, warm-up {warmup}")
    files = f"{args.output or 'SIMPOINTS'},{weights or 'WEIGHTS'}"
    option = shlex.quote(f"--take-simpoint-checkpoints={files},{interval},{wanted}")
    advise(f"gem5: {option}")


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    instructions.refuse_uncountable(regions, args)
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
    refuse_overwrite([weights, args.numbers], [args.regions])
    if args.checkpoints:
        check_checkpoints(args.checkpoints, regions, interval)

    if interval:
        _advise_gem5(regions, interval, args, weights)
    else:
        warn(
            f"{args.regions}: does not give the slices' length. The files are right only if all "
            "slices have the same; state it in --interval."
        )
    if args.numbers:
        pairs = zip(regions, restore_numbers(len(regions)), strict=True)
        write_text(args.numbers, "".join(f"{region.region} {n}\n" for region, n in pairs))
    if weights:
        write_text(weights, "".join(f"{region.weight:g} {region.region}\n" for region in regions))
    else:
        warn("only the simulation points are written. Add --weights FILE for their weights.")
    return "".join(f"{region.first_slice} {region.region}\n" for region in regions)
