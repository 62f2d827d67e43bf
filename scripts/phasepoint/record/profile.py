"""`phasepoint profile`: one run, with CPU and GPU counts cut at the same markers."""

import argparse
from pathlib import Path

from phasepoint.formats.runs import write_run
from phasepoint.formats.survey import count_surveyed
from phasepoint.record.recorder import Recorder, add_recording_arguments
from phasepoint.support.files import atomic_directory


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--output", type=Path, required=True, help="a folder for the traces")


def run(args: argparse.Namespace) -> None:
    folder = args.output.absolute().parent
    survey = folder / "survey.json"
    expected = count_surveyed(survey) if survey.exists() else None
    recorder = Recorder(args, f"profiling {args.workload.absolute().parent.name}", expected)
    with atomic_directory(args.output, "run.json") as traces:
        record = recorder.describe(recorder.record(traces, profiling=True))
        if not record.interval:
            recorder.require_markers(traces)
        write_run(traces, record)
