"""`phasepoint select`: vectors, and perhaps a pilot run, in; `regions.csv` out."""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from phasepoint.formats.blocks import notes_beside
from phasepoint.formats.metrics import refuse_overwrite
from phasepoint.formats.regions import write_regions
from phasepoint.formats.selection import write_warnings
from phasepoint.select.baselines import XPUPOINT_REGIONS, select_random, select_simpoint
from phasepoint.select.inputs import DEFAULT_REGIONS, add_input_arguments, input_paths, load_inputs
from phasepoint.select.profile import Profile
from phasepoint.select.sample import PeerModel, Sample, describe_regions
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
    add_input_arguments(parser)
    parser.add_argument(
        "--method",
        choices=("default", "simpoint", "xpupoint", "random"),
        default="default",
        help=f"only the default uses a pilot; xpupoint's --regions defaults to {XPUPOINT_REGIONS}",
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


def _select_default(args: argparse.Namespace, profile: Profile) -> Sample:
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


def _select(args: argparse.Namespace) -> tuple[Sample, Profile]:
    profile, vectors = load_inputs(args, keep_vectors=args.method in ("simpoint", "xpupoint"))
    if args.method == "default":
        sample = _select_default(args, profile)
    elif args.method == "random":
        profile = profile.without_pilot()
        sample = select_random(profile, args.regions or DEFAULT_REGIONS, args.seed)
    elif args.method == "simpoint":
        sample = select_simpoint(vectors, args.regions or DEFAULT_REGIONS, args.seed, "stock")
    else:
        sample = select_simpoint(vectors, args.regions or XPUPOINT_REGIONS, args.seed, "xpupoint")
    return sample, profile


def _phases_text(sample: Sample, profile: Profile) -> str:
    rows = enumerate(sample.strata.tolist(), profile.window.first_slice)
    return "slice,region\n" + "".join(f"{at},{region}\n" for at, region in rows)


def run(args: argparse.Namespace) -> None:
    if args.target_error and args.method != "default":
        raise InputError(f"--target-error needs the default method, not --method {args.method}.")
    refuse_overwrite([args.output, args.phases, args.notes], input_paths(args))
    with collected_warnings() as warnings:
        sample, profile = _select(args)
    with ExitStack() as outputs:
        if args.phases:
            scratch = outputs.enter_context(atomic_path(args.phases))
            scratch.write_text(_phases_text(sample, profile), encoding="utf-8")
        if args.notes:
            write_warnings(outputs.enter_context(atomic_path(args.notes)), warnings)
        notes = (
            notes_beside(args.vectors[0]) if args.vectors[0].stem.startswith("vectors") else None
        )
        threads = notes.threads if notes else None
        regions = describe_regions(sample, profile)
        if notes and notes.sampling:
            # A simulator must not be given estimates to count to.
            regions = [replace(r, first_instruction=None, instructions=None) for r in regions]
        write_regions(args.output, [replace(region, threads=threads) for region in regions])
