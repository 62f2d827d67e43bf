"""`phasepoint survey`: one native run with every marker source on, to choose among them."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.core.marks import SOURCES, read_processes
from phasepoint.core.survey import write_survey
from phasepoint.recording.recorder import Recorder, add_recording_arguments

PREFERRED = {
    "cuda": "CUDA launches",
    "opencl": "OpenCL launches",
    "openmp": "OpenMP regions",
    "user": "marks",
}


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="survey.json")


def run(args: argparse.Namespace) -> None:
    name = args.output.absolute().parent.name
    with TemporaryDirectory(prefix=".partial-", dir=args.output.parent) as traces:
        Recorder(args, f"the first run of {name}").record(Path(traces), profiling=False)
        seen = Counter(
            SOURCES[source]
            for process in read_processes(Path(traces))
            for source, marker in zip(process.sources.tolist(), process.markers, strict=True)
            # These two alone would leave one slice to choose from.
            if marker not in ("mark:begin", "mark:end")
        )
    chosen = next((source for source in PREFERRED if seen[source]), "none")
    found = (
        f"{seen[chosen]:,} {PREFERRED[chosen]}"
        if seen
        else "no kernel launches, OpenMP regions or marks; it is cut at fixed instruction counts"
    )
    print(f"{name} has {found}.", file=sys.stderr)
    write_survey(args.output, chosen, dict(seen))
