"""`phasepoint select`: vectors and perhaps a pilot, or else a trace, in; `regions.csv` out."""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasepoint.formats.blocks import notes_beside
from phasepoint.formats.long_tables import write_long_table
from phasepoint.formats.metrics import refuse_overwrite
from phasepoint.formats.regions import write_regions
from phasepoint.formats.selection import write_warnings
from phasepoint.formats.streams import Stream
from phasepoint.select.baselines import XPUPOINT_REGIONS, select_random, select_simpoint
from phasepoint.select.inputs import DEFAULT_REGIONS, add_input_arguments, input_paths, load_inputs
from phasepoint.select.neighbours.from_profile import (
    LEAST_LAUNCHES,
    select_from_profile,
    timed_launches,
)
from phasepoint.select.neighbours.from_trace import add_trace_arguments, select_from_traces
from phasepoint.select.neighbours.options import add_goal_arguments, goal_of
from phasepoint.select.profile import Profile
from phasepoint.select.sample import PeerModel, Sample, describe_regions
from phasepoint.select.selected import Selected
from phasepoint.select.stratified import MAX_REGIONS, Selector
from phasepoint.support.errors import InputError, collected_warnings, warn
from phasepoint.support.files import atomic_path

NOTABLE_MISMATCH = 0.05
NOTABLE_UNSEEN = 0.01


def _percent(text: str) -> float:
    try:
        if 1e-6 <= (value := float(text.removesuffix("%"))) < 100:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a percentage above 0 and below 100, not {text!r}")


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, needs_vectors=False)
    add_trace_arguments(parser)
    add_goal_arguments(parser)
    parser.add_argument(
        "--method",
        choices=("default", "neighbours", "stratified", "simpoint", "xpupoint", "random"),
        default="default",
        help="the default is neighbours for a long run's GPU time, and else stratified; only they "
        f"use a pilot; xpupoint's --regions defaults to {XPUPOINT_REGIONS}",
    )
    parser.add_argument(
        "--target-error",
        type=_percent,
        metavar="PERCENT",
        help="choose the cheapest regions expected to stay within this error 19 times in 20; "
        f"--regions then defaults to {MAX_REGIONS}",
    )
    parser.add_argument(
        "--phases", type=Path, metavar="FILE", help="also write the region that each slice is like"
    )
    parser.add_argument(
        "--notes", type=Path, metavar="selection.json", help="also store the warnings, for a report"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="regions.csv")


def _leaves_work_out(sample: Sample) -> bool:
    if isinstance(sample.errors, PeerModel):
        return sample.errors.unseen > NOTABLE_UNSEEN
    return sample.errors is not None and sample.errors.mismatch > NOTABLE_MISMATCH


def _select_stratified(args: argparse.Namespace, profile: Profile) -> Sample:
    limit = args.regions or (MAX_REGIONS if args.target_error else DEFAULT_REGIONS)
    selector = Selector(profile, limit)
    if args.target_error:
        plan = selector.plan_for_error(limit, args.target_error / 100)
        sample = selector.draw(plan, args.seed)
    else:
        plan = selector.plan(limit)
        sample = selector.choose(plan, args.seed, args.region_slices)
    more = "Raise --regions" if limit < MAX_REGIONS else f"The limit is {MAX_REGIONS} regions"
    if args.target_error and 100 * plan.error_bound > args.target_error:
        warn(
            f"{len(sample.slices)} regions are expected to stay within "
            f"{100 * plan.error_bound:.2g}%, not the {args.target_error:g}% asked for. {more}."
        )
    elif len(sample.slices) == limit and _leaves_work_out(sample):
        if plan.noisy and profile.pilots is not None:
            warn(
                f"like slices differ so much in the pilot that {limit} regions may be off by "
                f"{100 * plan.error_bound:.0f}%. Time on a quieter machine, or add a pilot, which "
                "shows how much of that recurs."
            )
        else:
            warn(f"the run has more kinds of work than {limit} regions can stand for. {more}.")
    return sample


def _by_neighbours(args: argparse.Namespace, profile: Profile) -> bool:
    """Whether to choose neighbouring launches, which share their warm-up."""
    launches = len(timed_launches(profile))
    asked = args.method == "neighbours" or args.speedup or args.warmup is not None
    if asked and (
        not launches or args.target_error or args.method not in ("default", "neighbours")
    ):
        raise InputError(
            "--speedup, --warmup and --method neighbours are for GPU time. They need --launches, "
            "or else --markers, a --pilot and --metric gpu_ns, and no other --method or "
            "--target-error."
        )
    usual = args.method == "default" and not args.target_error
    return asked or (usual and args.region_slices > 1 and launches >= LEAST_LAUNCHES)


def _sample(args: argparse.Namespace, profile: Profile, vectors: list[Stream]) -> Sample:
    if args.method in ("default", "stratified"):
        return _select_stratified(args, profile)
    if args.method == "random":
        return select_random(profile, args.regions or DEFAULT_REGIONS, args.seed)
    if args.method == "simpoint":
        return select_simpoint(vectors, args.regions or DEFAULT_REGIONS, args.seed, "stock")
    return select_simpoint(vectors, args.regions or XPUPOINT_REGIONS, args.seed, "xpupoint")


def _select_from_vectors(args: argparse.Namespace) -> Selected:
    if not args.vectors:
        raise InputError("Give --vectors, a profile, or --launches, a trace of kernel launches.")
    if args.device or args.launches_before is not None:
        raise InputError("--device and --launches-before are for a trace, given by --launches.")
    profile, vectors = load_inputs(args, keep_vectors=args.method in ("simpoint", "xpupoint"))
    if _by_neighbours(args, profile):
        regions, labels = select_from_profile(profile, goal_of(args))
    else:
        profile = profile.without_pilot() if args.method == "random" else profile
        sample = _sample(args, profile, vectors)
        regions, labels = describe_regions(sample, profile), sample.strata
    notes = notes_beside(args.vectors[0]) if args.vectors[0].stem.startswith("vectors") else None
    if notes and notes.sampling:
        # A simulator must not be given estimates to count to.
        regions = [replace(r, first_instruction=None, instructions=None) for r in regions]
    regions = [replace(region, threads=notes.threads if notes else None) for region in regions]
    return Selected(regions, labels, profile.window.first_slice)


def run(args: argparse.Namespace) -> None:
    if args.target_error and args.method not in ("default", "stratified"):
        raise InputError(f"--target-error needs the default method, not --method {args.method}.")
    inputs = [*input_paths(args), *(args.launches or [])]
    refuse_overwrite([args.output, args.phases, args.notes], inputs)
    with collected_warnings() as warnings:
        selected = select_from_traces(args) if args.launches else _select_from_vectors(args)
    with ExitStack() as outputs:
        if args.phases:
            slices = selected.first_slice + np.arange(len(selected.labels))
            scratch = outputs.enter_context(atomic_path(args.phases))
            write_long_table(scratch, {"slice": slices, "region": selected.labels})
        if args.notes:
            write_warnings(outputs.enter_context(atomic_path(args.notes)), warnings)
        write_regions(args.output, selected.regions)
    if selected.summary:
        print(selected.summary, file=sys.stderr)
