"""`phasepoint compare`: the selections that a report shows beside the default one."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from phasepoint.formats.alternatives import Alternative, write_alternatives
from phasepoint.formats.metrics import refuse_overwrite
from phasepoint.formats.streams import Stream
from phasepoint.select.baselines import select_random, select_simpoint
from phasepoint.select.inputs import DEFAULT_REGIONS, add_input_arguments, input_paths, load_inputs
from phasepoint.select.partition import sum_by
from phasepoint.select.profile import Profile
from phasepoint.select.sample import Sample, bare_regions
from phasepoint.select.stratified import Selector
from phasepoint.select.thinning import thin

COUNTS = (5, 10, 20, 50)
SEEDS, SEEDS_IF_LONG = 5, 3
KEPT_SLICES, CLUSTERED_SLICES = 2**14, 2**13
"""Of a long run. Fewer than `select` keeps, since there are dozens of selections to make."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="alternatives.csv")


def _is_long(profile: Profile) -> bool:
    return len(profile.candidates) > 2 * KEPT_SLICES


def _stratified(
    method: str, profile: Profile, counts: list[int], seeds: Iterable[int], longest: int
) -> Iterator[Alternative]:
    if not len(profile.candidates):
        return
    selector = Selector(profile, max(counts), KEPT_SLICES)
    for count in counts:
        plan = selector.plan(count)
        for seed in seeds:
            sample = selector.choose(plan, seed, longest)
            yield Alternative(method, count, seed, bare_regions(sample, profile))


def _simpoints(
    profile: Profile, vectors: list[Stream], counts: list[int], seed: int
) -> Iterator[Alternative]:
    """A long run is clustered by a sample, much as with SimPoint's own -sampleSize."""
    thinned = thin(profile, CLUSTERED_SLICES if _is_long(profile) else KEPT_SLICES)
    if thinned.kinds is not None:
        vectors = [Stream(stream.name, stream.counts[thinned.slices]) for stream in vectors]
    for count in counts:
        sample = select_simpoint(vectors, count, seed, "stock", quiet=True)
        if thinned.kinds is not None:
            members = sum_by(sample.strata, thinned.weights)
            slices = thinned.slices[sample.slices]
            sample = Sample(slices, members, sample.strata, weights=members / members.sum())
        yield Alternative("simpoint", count, seed, bare_regions(sample, profile))


def run(args: argparse.Namespace) -> None:
    refuse_overwrite([args.output], input_paths(args))
    profile, vectors = load_inputs(args, keep_vectors=True)
    blind = profile.without_pilot()
    asked = args.regions or DEFAULT_REGIONS
    counts = sorted({*COUNTS, asked})
    seeds = range(args.seed, args.seed + (SEEDS_IF_LONG if _is_long(profile) else SEEDS))

    profiles = ({"pilot": profile} if args.pilot else {}) | {"vectors-only": blind}
    names = list(dict.fromkeys(stream.name for stream in profile.streams))
    if len(names) > 1:
        profiles |= {f"{name}-only": blind.with_streams([name]) for name in names}
    alternatives = [
        alternative
        for method, seen in profiles.items()
        for alternative in _stratified(method, seen, counts, seeds, args.region_slices)
    ]
    alternatives += _simpoints(blind, vectors, counts, args.seed)
    alternatives += [
        Alternative("random", count, seed, bare_regions(select_random(blind, count, seed), blind))
        for count in counts
        for seed in seeds
    ]
    write_alternatives(args.output, alternatives)
