"""`phasepoint compare`: the selections that a report shows beside the default one."""

import argparse
from pathlib import Path

from phasepoint.core.alternatives import Alternative, write_alternatives
from phasepoint.selection.baselines import select_random, select_simpoint
from phasepoint.selection.profile import add_profile_arguments, load_profile
from phasepoint.selection.sample import bare_regions
from phasepoint.selection.stratified import select_stratified


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_profile_arguments(parser)
    parser.add_argument("--regions", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, required=True, metavar="alternatives.csv")


def run(args: argparse.Namespace) -> None:
    profile = load_profile(args)
    blind = profile.without_pilot()
    samples = {("simpoint", args.regions): select_simpoint(blind, args.regions, args.seed, "stock")}
    for count in sorted({5, 10, 20, args.regions}):
        if args.pilot:
            samples["pilot", count] = select_stratified(profile, count, args.seed)
        samples["vectors-only", count] = select_stratified(blind, count, args.seed)
        samples["random", count] = select_random(blind, count, args.seed)
    if len(profile.streams) > 1:
        for stream in profile.run_streams:
            alone = blind.with_streams([stream])
            samples[f"{stream.name}-only", args.regions] = select_stratified(
                alone, args.regions, args.seed
            )
    first = profile.window.first_slice
    write_alternatives(
        args.output,
        [Alternative(m, n, args.seed, bare_regions(s, first)) for (m, n), s in samples.items()],
    )
