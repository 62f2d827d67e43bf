"""`phasepoint choose`: a study's slices in; `regions.csv` out, with warm-up's cost in mind."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from phasepoint.formats.regions import Region, write_regions
from phasepoint.formats.reuse import Counts, Slices, read_slices
from phasepoint.formats.streams import read_npz
from phasepoint.select.ranking import Choice, Ranking
from phasepoint.select.stratified import MAX_REGIONS
from phasepoint.select.terrain import Terrain, code_places, event_counts
from phasepoint.simulate.designs import DEFAULT_DESIGNS, parse_designs, simulator_of
from phasepoint.simulators.design import Design
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn

USUAL_REGIONS, FEWEST_REGIONS = 50, 10
"""By default. Fewer would give an interval too wide to decide anything."""
MOST_COST = 0.2
"""The share of the run that the default regions may take, with their warm-up."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--vectors", type=Path, required=True, metavar="vectors.npz")
    parser.add_argument("--slices", type=Path, required=True, metavar="slices.npz")
    parser.add_argument(
        "--designs", default=json.dumps(DEFAULT_DESIGNS), metavar="JSON", help="as in the config"
    )
    parser.add_argument(
        "--regions",
        type=count,
        metavar="N",
        help=f"default: {USUAL_REGIONS}, or as few as {FEWEST_REGIONS} on a short run",
    )
    parser.add_argument(
        "--target-error", type=float, metavar="PERCENT", help="stop once this is expected"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, required=True, metavar="regions.csv")


def _costs(slices: Slices, designs: Sequence[Design], typical: bool) -> Counts:
    """A row for each design. The first's simulator stands for all in the typical case."""
    asked = [(designs[0], None)] if typical else [(design, design) for design in designs]
    warmups = [simulator_of(design).warmups(slices, settings) for design, settings in asked]
    return slices.instructions + np.array(warmups, dtype=np.int64)


def as_regions(choice: Choice, slices: Slices) -> list[Region]:
    lengths, errors = slices.instructions[choice.slices], choice.errors
    weights = choice.multipliers * lengths / (choice.multipliers @ lengths)
    starts = np.cumsum(slices.instructions) - slices.instructions
    return [
        Region(
            number,
            place,
            place,
            float(weights[number]),
            float(choice.multipliers[number]),
            first_instruction=int(starts[place]),
            instructions=int(lengths[number]),
            interval=slices.interval if slices.unit == "instructions" else None,
            threads=slices.threads,
            expected=float(errors.expected[number]),
            peers=tuple(errors.peers[number].items()) or None,
            leverage=float(errors.leverages[number]),
            unseen=errors.unseen,
        )
        for number, place in enumerate(choice.slices.tolist())
    ]


def choose(
    terrain: Terrain,
    slices: Slices,
    designs: Sequence[Design],
    seed: int = 0,
    regions: int | None = None,
    target_error: float | None = None,
) -> list[Region]:
    """`target_error` is a percentage."""
    if regions and regions > MAX_REGIONS:
        warn(f"a study takes at most {MAX_REGIONS} regions. For more of the run, raise --interval.")
    most = min(regions or (MAX_REGIONS if target_error else USUAL_REGIONS), MAX_REGIONS)
    typical = _costs(slices, designs, typical=True)[0].astype(np.float64)
    ranking = Ranking(terrain, typical, most, seed)
    dearest = _costs(slices, designs, typical=False)[:, ranking.slices].cumsum(axis=1).max(axis=0)
    spent, taken = dearest / slices.instructions.sum(), len(ranking.slices)
    if target_error:
        short = int(np.sum(196 * ranking.deviations > target_error))
        if short == taken:
            warn(f"{taken} regions are not expected to stay within {target_error:g}%.")
        taken = min(max(short + 1, FEWEST_REGIONS), taken)
    elif not regions:
        taken = min(max(int(np.sum(spent <= MOST_COST)), FEWEST_REGIONS), taken)
    if spent[taken - 1] > 1:
        warn(
            f"with their warm-up, the {taken} regions are {spent[taken - 1]:.1f} times as long as "
            "the whole run. Sampling pays on a longer run."
        )
    return as_regions(ranking.first(taken), slices)


def run(args: argparse.Namespace) -> None:
    slices, streams = read_slices(args.slices), read_npz(args.vectors)
    if not slices.instructions.any():
        raise InputError("the profile is empty: no slice to select from has any instructions.")
    designs = list(parse_designs(args.designs).values())
    # More threads would change the order of sums, and so perhaps the ranking.
    with threadpool_limits(1):
        lengths = slices.instructions.astype(np.float64)
        terrain = Terrain(lengths, code_places(streams), event_counts(streams), slices.unit)
        regions = choose(terrain, slices, designs, args.seed, args.regions, args.target_error)
    write_regions(args.output, regions)
