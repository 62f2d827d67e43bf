"""What `select` asks of the method, and what it says of the result."""

import argparse
import math

from phasepoint.select.inputs import DEFAULT_REGIONS
from phasepoint.select.neighbours.choose import POOR_ERROR, Choice, Goal
from phasepoint.select.stratified import MAX_REGION_SLICES, MAX_REGIONS
from phasepoint.simulators.warmup import WARMUP_LAUNCHES
from phasepoint.support.arguments import count
from phasepoint.support.errors import warn


def _speedup(text: str) -> float:
    try:
        if 1 <= (value := float(text.rstrip("x×"))) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number, 1 or more, not {text!r}")


def add_goal_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--speedup",
        type=_speedup,
        metavar="X",
        help="for GPU time: the least net speed-up, which counts the warm-up; --regions then "
        f"defaults to {MAX_REGIONS} (default: the highest that is expected to be accurate)",
    )
    parser.add_argument(
        "--warmup",
        type=count,
        metavar="LAUNCHES",
        help=f"for GPU time: how many are simulated before a region (default {WARMUP_LAUNCHES})",
    )


def goal_of(args: argparse.Namespace) -> Goal:
    return Goal(
        min(args.regions or (MAX_REGIONS if args.speedup else DEFAULT_REGIONS), MAX_REGIONS),
        args.speedup,
        WARMUP_LAUNCHES if args.warmup is None else args.warmup,
        args.seed,
        min(args.region_slices, MAX_REGION_SLICES),
    )


def warn_if_poor(choice: Choice, goal: Goal) -> None:
    if choice.error <= 2 * POOR_ERROR:
        return
    capped = len(choice.regions) == goal.regions
    remedy = "Raise --regions" if capped else "Ask for a lower --speedup"
    unseen = f", since {choice.unseen:.0%} of it is in kernels that they lack"
    warn(
        f"on another GPU, these regions may misjudge the run by {200 * choice.error:.0f}%"
        f"{unseen if choice.unseen > 0.05 else ''}. {remedy}."
    )
