"""What `capture` and `simulate` both take."""

import argparse
from pathlib import Path

from phasepoint.formats.reuse import Slices
from phasepoint.record.recorder import add_recording_arguments
from phasepoint.simulators.design import Source


def add_study_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--designs", required=True, metavar="JSON", help="as in the config")
    parser.add_argument("--slices", type=Path, required=True, metavar="slices.npz")
    parser.add_argument("--outdates", type=Path, nargs="*", default=[], help="earlier estimates")


def remove_outdated(args: argparse.Namespace) -> None:
    """If this job fails, they must not pass for its study's."""
    for path in args.outdates:
        path.unlink(missing_ok=True)


def source_of(args: argparse.Namespace, slices: Slices) -> Source:
    return Source(args.slices.parent, slices.interval)
