"""`phasepoint select`: vectors, and perhaps a pilot, in; `regions.csv` out."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from phasepoint.core.files import write_text
from phasepoint.core.regions import write_regions
from phasepoint.selection.baselines import select_random, select_simpoint
from phasepoint.selection.profile import Profile, add_profile_arguments, load_profile
from phasepoint.selection.sample import Sample, describe_regions
from phasepoint.selection.stratified import select_stratified

METHODS: dict[str, Callable[[Profile, int, int], Sample]] = {
    "default": select_stratified,
    "simpoint": partial(select_simpoint, variant="stock"),
    "xpupoint": partial(select_simpoint, variant="xpupoint"),
    "random": select_random,
}


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_profile_arguments(parser)
    parser.add_argument("--regions", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--method", choices=METHODS, default="default")
    parser.add_argument("--target-error", type=float, metavar="PERCENT")
    parser.add_argument("--phases", type=Path, metavar="FILE")
    parser.add_argument("--output", type=Path, required=True, metavar="regions.csv")


def run(args: argparse.Namespace) -> None:
    profile = load_profile(args)
    sample = METHODS[args.method](profile, args.regions, args.seed)
    if args.phases:
        rows = enumerate(sample.strata.tolist(), profile.window.first_slice)
        write_text(args.phases, "slice,region\n" + "".join(f"{s},{r}\n" for s, r in rows))
    write_regions(args.output, describe_regions(sample, profile))
