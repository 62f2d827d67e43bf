"""`phasepoint profile`: one run, with CPU and GPU counts cut at the same markers."""

import argparse
import sys
from dataclasses import asdict, replace
from pathlib import Path

from phasepoint.backends.valgrind import Valgrind
from phasepoint.formats.runs import write_run
from phasepoint.formats.survey import Survey, read_survey
from phasepoint.record.program_log import tail
from phasepoint.record.recorder import Recorder, add_recording_arguments
from phasepoint.record.timing import add_steady_arguments, steadied
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    add_steady_arguments(parser, required=False)
    parser.add_argument(
        "--fallback",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="a back end that takes Valgrind's place, if that meets an instruction that it lacks",
    )
    parser.add_argument("--output", type=Path, required=True, help="a folder for the traces")


def _profile(args: argparse.Namespace, recorder: Recorder) -> None:
    steady = steadied(args, recorder) if args.steady else None
    with atomic_directory(args.output, "run.json") as traces:
        record = recorder.describe(recorder.record(traces, profiling=True, steady=steady))
        if not record.interval:
            recorder.require_markers(traces)
        write_run(traces, replace(record, conditions=asdict(steady.conditions) if steady else {}))


def _stopped(valgrind: Valgrind, log: Path) -> bool:
    """Whether it met an instruction that it lacks."""
    if not log.exists():
        return False
    with log.open("rb") as output:
        return bool(valgrind.explain_failure(tail(output)))


def run(args: argparse.Namespace) -> None:
    folder = args.output.absolute().parent
    surveyed = folder / "survey.json"
    survey = read_survey(surveyed) if surveyed.exists() else Survey("none")
    expected = survey.seen.get(survey.markers) or None
    args.option = [*args.option, ("cpu_ns", str(survey.cpu_ns))]
    step = f"profiling {args.workload.absolute().parent.name}"
    recorder = Recorder(args, step, expected)
    try:
        _profile(args, recorder)
    except InputError:
        valgrind = recorder.folders.get(Valgrind.name)
        if not (valgrind and args.fallback and _stopped(Valgrind(valgrind), args.program_log)):
            raise
        print("Valgrind lacks one of the program's instructions; sampling it.", file=sys.stderr)
        args.backends = [b for b in args.backends if b.absolute() != valgrind] + args.fallback
        _profile(args, Recorder(args, step, expected))
