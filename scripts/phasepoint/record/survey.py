"""`phasepoint survey`: one native run with every marker source on, to choose among them."""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.backends import MARKER_SOURCES
from phasepoint.formats.markers import BEGIN, END
from phasepoint.formats.origin import origin_file
from phasepoint.formats.stamps import read_processes
from phasepoint.formats.survey import write_survey
from phasepoint.record.hidden import explain_hidden_markers
from phasepoint.record.recorder import Recorder, add_recording_arguments


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument("--output", type=Path, required=True, metavar="survey.json")


def choose(seen: Mapping[str, int]) -> str:
    found = [(MARKER_SOURCES[name].priority, count, name) for name, count in seen.items() if count]
    return max(found)[-1] if found else "none"


def run(args: argparse.Namespace) -> None:
    name = args.output.absolute().parent.name
    by_number = {source.number: markers for markers, source in MARKER_SOURCES.items()}
    recorder = Recorder(args, f"the first run of {name}")
    with TemporaryDirectory(prefix=".partial-", dir=args.output.parent) as traces:
        recorder.record(Path(traces), profiling=False)
        origin_file(Path(traces)).replace(origin_file(args.output))
        marked = [process for process in read_processes(Path(traces)) if len(process.stamps)]
        # Only the first rank's markers cut slices.
        first_rank = min((max(process.rank, 0) for process in marked), default=0)
        seen = Counter(
            by_number[source]
            for process in marked
            if process.rank <= first_rank
            for source, marker in zip(process.sources.tolist(), process.markers, strict=True)
            # These two alone would leave one slice to choose from.
            if marker not in (BEGIN, END)
        )
    chosen = choose(seen)
    if seen:
        found = f"{name} has {seen[chosen]:,} {MARKER_SOURCES[chosen].events}."
    elif reason := explain_hidden_markers(recorder.workload):
        found = f"{reason} Until then {name} is cut at fixed instruction counts."
    else:
        found = (
            f"{name} showed no kernel launches, OpenMP regions, MPI collectives or marks; it is "
            "cut at fixed instruction counts."
        )
    print(found, file=sys.stderr)
    write_survey(args.output, chosen, dict(seen))
