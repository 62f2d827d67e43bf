"""One run of a workload under a set of back ends, shared by `survey`, `profile` and `time`."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from phasepoint.backends import BACKENDS
from phasepoint.backends.base import Backend, Launch
from phasepoint.backends.files import Files
from phasepoint.formats.origin import Origin, read_origin, write_origin
from phasepoint.formats.runs import Duration, Run, describe_hardware
from phasepoint.formats.secrets import hide
from phasepoint.formats.stamps import read_processes
from phasepoint.formats.workload import UNREAD_PIPE, read_private_workload
from phasepoint.host.conditions.measure import SteadyRun
from phasepoint.host.gpus import driver_version
from phasepoint.host.processes import kill_marked
from phasepoint.record.command_line import explain_failure, whole_command
from phasepoint.record.custody import RUN_ID
from phasepoint.record.declare import VARIABLE_PREFIX
from phasepoint.record.hidden import explain_hidden_markers
from phasepoint.record.journal import Event
from phasepoint.record.program_log import program_log, tail
from phasepoint.record.provenance import Provenance, Watched, working_follower
from phasepoint.record.receipts import read_receipt
from phasepoint.record.watch import find_pipeline, watch
from phasepoint.support.arguments import key_and_value
from phasepoint.support.errors import InputError


def add_recording_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workload", type=Path, required=True, metavar="workload.json")
    parser.add_argument(
        "--backends", type=Path, nargs="+", required=True, help="folders from `phasepoint build`"
    )
    parser.add_argument(
        "--option",
        type=key_and_value,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for a back end, such as interval=100000000",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=1800,
        metavar="SECONDS",
        help="stop a run that passes no marker for this long (default: %(default)s)",
    )
    parser.add_argument(
        "--reported-time",
        type=re.compile,
        metavar="REGEX",
        help="its one group is the time that the program prints for itself",
    )
    parser.add_argument(
        "--same-as", type=Path, metavar="PROFILE", help="the run whose files this one must read"
    )
    parser.add_argument(
        "--settings", type=json.loads, default={}, metavar="JSON", help="kept in origin.json"
    )
    parser.add_argument("--program-log", type=Path, required=True, help="gets the program's output")


class Recorder:
    def __init__(
        self, args: argparse.Namespace, step: str, expected_markers: int | None = None
    ) -> None:
        self.workload = read_private_workload(args.workload)
        self.provenance = Provenance(args.workload, self.workload)
        self.known = args.same_as and read_origin(args.same_as)
        self.settings: dict[str, str] = args.settings
        self.expected_markers = expected_markers
        self.options: dict[str, str] = dict(args.option)
        self.versions: dict[str, str] = {}
        self.folders: dict[str, Path] = {}
        for folder in args.backends:
            name, versions = read_receipt(folder)
            self.folders[name] = folder.absolute()
            self.versions |= versions
        self.follower = self.folders.pop(Files.name, None)
        self.step = step
        self.pipeline = find_pipeline()
        self.timeout_s: float = args.timeout
        self.reported_time: re.Pattern[str] | None = args.reported_time
        self.log: Path = args.program_log
        self.limit: AbstractContextManager[None] = nullcontext()
        """Entered for the run itself, after any wait for its turn."""

    @property
    def uses_gpu(self) -> bool:
        return any(BACKENDS[name].needs_gpu for name in self.folders)

    def describe(self, duration: Duration) -> Run:
        interval, last_slice = (self.options.get(key) for key in ("interval", "last_slice"))
        return Run(
            duration,
            list(self.folders),
            self.versions,
            describe_hardware(self.uses_gpu),
            interval=int(interval) if interval else None,
            last_slice=int(last_slice) if last_slice else None,
            gpu_counts=self.options.get("gpu_counts"),
            steering={k: v for name in self.folders for k, v in self._steering(name).items()},
        )

    def record(
        self,
        traces: Path,
        profiling: bool,
        steady: SteadyRun | None = None,
        wrappers: Sequence[str] = (),
    ) -> Duration:
        """Run with the back ends attached; their traces go to the folder `traces`."""
        with tempfile.TemporaryDirectory(prefix="phasepoint-") as links:
            backends = [
                BACKENDS[name](_preloadable(folder, Path(links)))
                for name, folder in self.folders.items()
            ]
            launch = Launch(traces.absolute(), profiling, self.options, self._environment())
            for backend in backends:
                backend.wrap(launch)
                launch.uses_ptrace |= backend.uses_ptrace
            launch.wrappers += wrappers
            duration, origin = self._run(launch, backends, steady, self.timeout_s, Path(links))
            for backend in backends if profiling else ():
                backend.finish(traces)
        write_origin(traces, replace(origin, settings=self.settings))
        return duration

    def run_bare(self, expected_s: float, steady: SteadyRun | None) -> Duration:
        """Run with nothing attached. There are then no markers to show that it is alive."""
        with tempfile.TemporaryDirectory(prefix="phasepoint-") as empty:
            launch = Launch(Path(empty), False, {}, self._environment())
            for name in filter(self._steering, self.folders):
                BACKENDS[name](_preloadable(self.folders[name], Path(empty))).wrap(launch)
            return self._run(launch, [], steady, self.timeout_s + 2 * expected_s, Path(empty))[0]

    def require_markers(self, traces: Path) -> None:
        processes = read_processes(traces)
        if any(len(process.stamps) for process in processes):
            return
        if reason := explain_hidden_markers(self.workload):
            raise InputError(f"{self.step} recorded nothing: {reason}")
        seen = (
            f"{len(processes)} process(es) loaded phasepoint's library, and none passed a marker"
            if processes
            else "no process loaded phasepoint's library"
        )
        raise InputError(
            f"{self.step} recorded nothing: {seen}. Markers are attached through LD_PRELOAD and, "
            "for CUDA, CUDA_INJECTION64_PATH. A wrapper script that clears these, or starts the "
            "program in a container or on another host, hides it: name the program itself. So "
            "does static linking. For a program with no kernel launches, OpenMP regions or "
            "marks, set `markers: loops` to find some in its code, or `markers: none` to profile "
            "in fixed intervals."
        )

    def _steering(self, backend: str) -> dict[str, str]:
        return BACKENDS[backend].steering(self._environment())

    def _versions_text(self) -> str:
        versions = {**self.versions, "NVIDIA driver": driver_version() if self.uses_gpu else None}
        return ", ".join(f"{name} {version}" for name, version in versions.items() if version)

    def _environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(VARIABLE_PREFIX)}
        return inherited | self.workload.environment

    def _watched(self, may_trace: bool, *ours: Path) -> AbstractContextManager[Watched]:
        if self.known:
            return self.provenance.later_run(self.known, cut_short="last_slice" in self.options)
        if not self.follower:
            return self.provenance.first_run([], ours)
        follower = working_follower(Files(self.follower).program, may_trace)
        built = self.follower.parent
        return self.provenance.first_run(follower, [*ours, built, built.with_name("tools")])

    def _run(
        self,
        launch: Launch,
        backends: Sequence[Backend],
        steady: SteadyRun | None,
        timeout_s: float,
        links: Path,
    ) -> tuple[Duration, Origin]:
        workload, secrets = self.workload, self.workload.secrets()
        tools = self._versions_text() if backends else ""
        expected = self.expected_markers if backends else None
        try:
            with (
                program_log(self.log, secrets) as log,
                tempfile.TemporaryDirectory(prefix=".partial-", dir=self.log.parent) as scratch,
                self._watched(
                    not launch.uses_ptrace, launch.traces, links, Path(scratch).absolute()
                ) as watched,
            ):
                mark = {RUN_ID: str(watched.journal.folder)}
                words, variables = whole_command(workload, launch, watched, mark)
                stdin = workload.stdin if workload.stdin not in (None, UNREAD_PIPE) else None
                with (
                    Path(stdin or os.devnull).open("rb") as given,
                    self.limit,
                    steady or nullcontext(),
                ):
                    started = time.monotonic_ns()
                    process = subprocess.Popen(
                        steady.wrap(words) if steady else words,
                        cwd=workload.directory or scratch,
                        env={**launch.inherited, **variables, **mark},
                        stdin=given,
                        stdout=log,
                        stderr=log,
                    )
                    try:
                        ended = watch(
                            process,
                            launch.traces,
                            self.step,
                            timeout_s,
                            tools,
                            expected,
                            self.pipeline,
                        )
                    finally:
                        kill_marked(RUN_ID, mark[RUN_ID])
                    # The follower sees no read through another descriptor, but the offset moves.
                    if stdin and given.tell():
                        watched.journal.note(Event.STANDARD_INPUT, Path(), "")
                output = tail(log)
                if failure := explain_failure(
                    process.returncode, output, launch.traces, backends, workload, self.log
                ):
                    raise InputError(f"{self.step} failed: {failure}")
        except InputError as error:
            raise InputError(hide(str(error), secrets)) from None
        assert watched.origin is not None
        return Duration(ended - started, self._reported(output)), watched.origin

    def _reported(self, output: str) -> float | None:
        if not self.reported_time or "last_slice" in self.options:
            return None
        try:
            return float(self.reported_time.findall(output)[-1])
        except (IndexError, TypeError, ValueError):
            raise InputError(
                f"reported_time, {self.reported_time.pattern}, finds no number in {self.log}. "
                "It needs one group, around the time that the program prints."
            ) from None


def _preloadable(folder: Path, links: Path) -> Path:
    """LD_PRELOAD splits at blanks and colons, and has no way to quote them."""
    if not re.search(r"[\s:]", str(folder)):
        return folder
    (links / folder.name).symlink_to(folder)
    return links / folder.name
