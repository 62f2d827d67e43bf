"""Where regions lie by instruction count, for the consumers that count."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from phasepoint.formats.markers import EXIT, INTERVAL
from phasepoint.formats.metrics import is_gpu_metric
from phasepoint.formats.regions import Region
from phasepoint.simulators.options import PROFILE_IN_INTERVALS
from phasepoint.simulators.threads import refuse_threads
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError

DEFAULT_WARMUP_INSTRUCTIONS = 100_000_000
"""Where it is not measured: about what real programs need for 2 MiB (docs/results.md)."""
_LENGTH_TOLERANCE = 0.05
_START_TOLERANCE = 0.5
"""Both are shares of an interval."""


class Span(NamedTuple):
    before: int
    length: int


def add_interval(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--interval",
        type=count,
        metavar="N",
        help="the instructions in each slice, where the regions file does not say",
    )


def refuse_uncountable(regions: Sequence[Region], args: argparse.Namespace) -> None:
    for region in regions:
        if is_gpu_metric(region.metric):
            raise InputError(
                f"{args.regions}: was selected for {region.metric}, but `{args.format}` counts CPU "
                f"instructions. {PROFILE_IN_INTERVALS}"
            )
        for marker in (region.end_marker, region.start_marker):
            if marker not in (None, INTERVAL, EXIT):
                raise InputError(
                    f"{args.regions}: slices end at markers such as {marker}, not at instruction "
                    f"counts, so `{args.format}` would point at other code. {PROFILE_IN_INTERVALS}"
                )
    refuse_threads(args.regions, regions, args.format)


def fixed_interval(regions: Sequence[Region], args: argparse.Namespace) -> int | None:
    """The slices' common length, or None if the regions file says nothing of lengths."""
    interval: int | None = args.interval or regions[0].interval
    for region in regions:
        if region.instructions is None or region.first_instruction is None:
            continue
        if interval is None:
            raise InputError(
                f"{args.regions}: its slices differ in length, but `{args.format}` needs intervals "
                f"of one length. {PROFILE_IN_INTERVALS}"
            )
        excess = region.instructions / interval - region.slices
        drift = region.first_instruction / interval - region.first_slice
        # A short last interval is in the right place, so only its start is checked.
        too_short = excess < -_LENGTH_TOLERANCE and region is not regions[-1]
        if too_short or excess > _LENGTH_TOLERANCE or abs(drift) > _START_TOLERANCE:
            raise InputError(
                f"{args.regions}: region {region.region} has {region.instructions} instructions "
                f"and starts after {region.first_instruction}, which is not slice "
                f"{region.first_slice} of intervals of {interval}. {PROFILE_IN_INTERVALS}"
            )
    return interval


def spans(regions: Sequence[Region], args: argparse.Namespace) -> list[Span]:
    refuse_uncountable(regions, args)
    interval = fixed_interval(regions, args) if args.interval else regions[0].interval
    found = []
    for region in regions:
        if region.first_instruction is not None and region.instructions:
            found.append(Span(region.first_instruction, region.instructions))
        elif interval:
            found.append(Span(region.first_slice * interval, region.slices * interval))
        else:
            raise InputError(
                f"{args.regions}: has no instruction counts for region {region.region}. Make it "
                "with `phasepoint select`, or give the slices' length in --interval."
            )
    return found
