"""What the jobs of a study all take."""

import argparse
from pathlib import Path

from phasepoint.record.recorder import add_recording_arguments
from phasepoint.simulators.design import Source


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--designs", required=True, metavar="JSON", help="as in the config")
    parser.add_argument("--trace", type=Path, help="the user's, in place of the program")
    parser.add_argument("--marked", type=Path, help="the folder with a profile by markers")
    parser.add_argument("--outdates", type=Path, nargs="*", default=[], help="earlier estimates")


def add_region_arguments(parser: argparse.ArgumentParser) -> None:
    add_study_arguments(parser)
    parser.add_argument("--slices", type=Path, required=True, metavar="slices.npz")
    parser.add_argument("--profile", type=Path, help="default: that of --same-as")


def remove_outdated(args: argparse.Namespace) -> None:
    """If this job fails, they must not pass for its study's."""
    for path in args.outdates:
        path.unlink(missing_ok=True)


def source_of(args: argparse.Namespace, interval: int) -> Source:
    return Source(args.profile or args.same_as, interval, args.trace, args.marked)
