"""`phasepoint survey`: one native run with every marker source on, to choose among them.

The run is sampled too. That shows whether its markers leave long slices, for which more are then
found, and whether Valgrind could run the same code.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from phasepoint.backends import MARKER_SOURCES
from phasepoint.backends.markers import Markers
from phasepoint.backends.native import Native
from phasepoint.backends.native.candidates import sampled_functions
from phasepoint.backends.native.necessity import differs_under_valgrind
from phasepoint.backends.native.places import read_places, shared_modules, working_threads
from phasepoint.formats.markers import BEGIN, END
from phasepoint.formats.origin import origin_file, read_origin
from phasepoint.formats.stamps import COLLECTIVE_SOURCES, LAUNCH_SOURCES, Process, read_processes
from phasepoint.formats.survey import Site, Survey, write_survey
from phasepoint.record.hidden import explain_hidden_markers
from phasepoint.record.loops import LONG_NS, Work, find_loops, in_long_slices
from phasepoint.record.recorder import Recorder, add_recording_arguments
from phasepoint.support.errors import InputError

COARSE_SHARE, COARSE_NATIVE_SHARE = 0.2, 0.03
"""Of the CPU time, in long slices. The first applies where more markers cost the exact counts."""
LEAST_SEARCHED_NS = 0.4e9
LONG_RUN_NS = 2e9
"""From this much CPU time on, samples select for time about as well as counts (docs/results.md)."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument(
        "--search",
        choices=("auto", "always", "never"),
        default="auto",
        help="for markers in the program's code (default: if its own leave long slices)",
    )
    parser.add_argument(
        "--require-samples", action="store_true", help="refuse where no run can be sampled"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="survey.json")


def choose(seen: Mapping[str, int]) -> str:
    found = [(MARKER_SOURCES[name].priority, count, name) for name, count in seen.items() if count]
    return max(found)[-1] if found else "none"


def _numbers(markers: str) -> list[int]:
    """Of the sources whose stamps a run with these markers leaves."""
    if not (source := MARKER_SOURCES.get(markers)):
        return []
    return [source.number, *_numbers(source.refines or "none")]


@dataclass(frozen=True)
class _FirstRun:
    processes: Sequence[Process]
    """Those whose markers cut slices."""
    places: pd.DataFrame
    has_ranks: bool

    def seen(self) -> dict[str, int]:
        passed = Counter(
            source
            for process in self.processes
            for source, marker in zip(process.sources.tolist(), process.markers, strict=True)
            # These two alone would leave one slice to choose from.
            if marker not in (BEGIN, END)
        )
        return {
            markers: sum(passed[number] for number in _numbers(markers))
            for markers, source in MARKER_SOURCES.items()
            if passed[source.number]
        }

    @property
    def cpu_ns(self) -> float:
        return float(self.places["weight"].sum())

    def long_ns(self, markers: str, least_ns: float = LONG_NS) -> float:
        """The CPU time in long slices."""
        numbers = [Markers.number, *_numbers(markers)]
        stamps = [p.stamps["wall_ns"][np.isin(p.sources, numbers)] for p in self.processes]
        slices = np.searchsorted(np.sort(np.concatenate([[0], *stamps])), self.places["ns"])
        return in_long_slices(np.bincount(slices, self.places["weight"]).astype(float), least_ns)

    def own_markers(self, seen: Mapping[str, int]) -> str:
        """A source that refines another is taken only if it is needed."""
        plain = choose({name: n for name, n in seen.items() if not MARKER_SOURCES[name].refines})
        is_coarse = self.long_ns(plain, 0) >= COARSE_SHARE * self.cpu_ns
        return choose(seen) if is_coarse else plain

    def is_one_cpu_program(self, markers: str) -> bool:
        elsewhere = {*_numbers(markers)} & {*LAUNCH_SOURCES, *COLLECTIVE_SOURCES}
        return not self.has_ranks and not elsewhere

    def needs_loops(self, markers: str, share: float) -> bool:
        # A device's work shows in no sample, and ranks would each count on their own.
        if not self.is_one_cpu_program(markers):
            return False
        return self.long_ns(markers) >= max(share * self.cpu_ns, LEAST_SEARCHED_NS)


def _run_once(recorder: Recorder, output: Path) -> _FirstRun:
    recorder.options["survey"] = "yes"
    with TemporaryDirectory(prefix=".partial-", dir=output.parent) as traces:
        recorder.record(Path(traces), profiling=False)
        origin_file(Path(traces)).replace(origin_file(output))
        processes, places = read_processes(Path(traces)), read_places(Path(traces))
    del recorder.options["survey"]
    marked = [process for process in processes if len(process.stamps)]
    # Only the first rank's markers cut slices.
    first_rank = min((max(process.rank, 0) for process in marked), default=0)
    has_ranks = bool(recorder.workload.launcher) or any(process.rank > 0 for process in processes)
    return _FirstRun([p for p in marked if p.rank <= first_rank], places, has_ranks)


def _search(recorder: Recorder, markers: str, work: Work, output: Path) -> list[Site]:
    Native(recorder.folders[Native.name]).require_ptrace()
    kept = {Markers.name, Native.name, MARKER_SOURCES.get(markers, Markers).name}
    recorder.folders = {name: folder for name, folder in recorder.folders.items() if name in kept}
    recorder.known, recorder.step = read_origin(output), "a trial run"
    return find_loops(recorder, work)


def _refuse_early(recorder: Recorder, must_search: bool, must_sample: bool) -> None:
    if not (must_search or must_sample):
        return
    if Native.name not in recorder.folders:
        raise InputError("Found markers and native profiles need `native` among --backends.")
    native = Native(recorder.folders[Native.name])
    if must_sample:
        native.require_samples()
    if must_search:
        if recorder.workload.launcher:
            raise InputError("`markers: loops` cannot count across ranks. Use `markers: mpi`.")
        native.require_ptrace()


def _describe(name: str, survey: Survey, recorder: Recorder, failure: InputError | None) -> str:
    parts = []
    if count := survey.seen.get(survey.markers):
        parts.append(f"{name} has {count:,} {MARKER_SOURCES[survey.markers].events}.")
    if survey.sites:
        modules = ", ".join(dict.fromkeys(site.module for site in survey.sites))
        places = f"{len(survey.sites)} place{'s' * (len(survey.sites) > 1)} in {modules}"
        parts.append(f"{name} is {'also ' * bool(count)}cut at {places}, whose counts repeat.")
    elif not count and (reason := explain_hidden_markers(recorder.workload)):
        parts.append(f"{reason} Until then {name} is cut at fixed instruction counts.")
    elif not count:
        parts.append(
            f"{name} showed no kernel launches, OpenMP regions, MPI collectives or marks; it is "
            "cut at fixed instruction counts."
        )
    if failure:
        parts.append(f"No markers were found in its code: {failure}")
    return " ".join(parts)


def run(args: argparse.Namespace) -> None:
    name = args.output.absolute().parent.name
    recorder = Recorder(args, f"the first run of {name}")
    forced = args.search == "always"
    _refuse_early(recorder, forced, args.require_samples)
    first = _run_once(recorder, args.output)
    seen, functions = first.seen(), sampled_functions(first.places)
    markers = "none" if forced else first.own_markers(seen)
    is_long = first.is_one_cpu_program(markers) and first.cpu_ns >= LONG_RUN_NS
    native = is_long or differs_under_valgrind(first.places, functions)
    share = COARSE_NATIVE_SHARE if native else COARSE_SHARE
    sites, failure = [], None
    if forced or (args.search == "auto" and first.needs_loops(markers, share)):
        print(f"{name} runs twice more, to find markers in its code.", file=sys.stderr)
        threads = working_threads(first.places)
        work = Work(
            functions, first.cpu_ns, first.long_ns(markers), threads, shared_modules(first.places)
        )
        try:
            sites = _search(recorder, markers, work, args.output)
        except InputError as error:
            if forced:
                raise InputError(f"No markers were found in {name}: {error}") from None
            failure = error
    survey = Survey(
        Native.markers if sites and markers == "none" else markers,
        seen,
        sites,
        native,
        round(first.cpu_ns),
    )
    print(_describe(name, survey, recorder, failure), file=sys.stderr)
    write_survey(args.output, survey)
