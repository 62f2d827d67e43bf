"""What the jobs of a study all take."""

import argparse
from pathlib import Path

from phasepoint.formats.origin import read_origin
from phasepoint.formats.workload import digest_key, read_private_workload
from phasepoint.record.observe import visible_files
from phasepoint.record.recorder import add_recording_arguments
from phasepoint.record.staleness import revealed
from phasepoint.record.variables import reaches_program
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


def source_of(args: argparse.Namespace, interval: int, folder: Path | None = None) -> Source:
    folder = folder or args.profile or args.same_as
    if args.trace:
        return Source(folder, interval, args.trace)
    workload = read_private_workload(args.workload)
    files = visible_files(workload)
    inherited = (n for n in workload.inherited if reaches_program(n, workload.command, files))
    origin = args.same_as and read_origin(args.same_as)
    known = origin and revealed(origin, workload, digest_key(args.workload))
    outputs = known.outputs + known.temporary if known else []
    return Source(
        folder,
        interval,
        marked=args.marked,
        variables=sorted({*workload.environment, *inherited}),
        written=[Path(name).absolute() for name in outputs],
    )
