"""`phasepoint time`: a timing run, made again if its markers are too unlike the profile's."""

import argparse
import sys
from pathlib import Path

from phasepoint.aggregate.match import slice_times
from phasepoint.formats.markers import read_markers
from phasepoint.formats.slices import host_calls
from phasepoint.record.timing import Timer, add_timing_arguments
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory

TRIES = 3


class _OddRunError(Exception):
    pass


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_timing_arguments(parser)
    parser.add_argument("--markers", type=Path, help="the profile's markers.txt, to check against")


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers) if args.markers else None
    timer = Timer(args, len(host_calls(args.markers, markers)[0]) if markers else None)
    for attempt in range(1, TRIES + 1):
        try:
            with atomic_directory(args.output, "run.json") as traces:
                timer.time(traces)
                try:
                    if markers:
                        slice_times(traces, markers, args.same_as)
                except InputError as error:
                    raise _OddRunError(error) from None
                timer.add_baseline(traces)
            return
        except _OddRunError as odd:
            if attempt == TRIES:
                raise InputError(
                    f"{args.output}: {TRIES} runs in a row differ from the profile. In the last, "
                    f"{odd} If the profile was the odd run, delete its folder and run again."
                ) from None
            print(f"{args.output.name} differs from the profile; timing it again.", file=sys.stderr)
