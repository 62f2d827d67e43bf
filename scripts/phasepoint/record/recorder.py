"""One run of a workload under a set of back ends, shared by `survey`, `profile` and `time`."""

import argparse
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from phasepoint.backends import BACKENDS
from phasepoint.backends.base import Backend, Launch
from phasepoint.formats.runs import Duration, Run, describe_hardware
from phasepoint.formats.stamps import read_processes
from phasepoint.formats.workload import read_workload
from phasepoint.host.gpus import driver_version
from phasepoint.host.processes import kill_marked
from phasepoint.record.hidden import explain_hidden_markers
from phasepoint.record.receipts import read_receipt
from phasepoint.record.watch import watch
from phasepoint.support.arguments import key_and_value
from phasepoint.support.errors import InputError

_RUN_ID = "PHASEPOINT_RUN"
_TAIL_BYTES = 1 << 20

Prefix = Callable[[list[str]], list[str]]
"""Puts a program that sets the machine up in front of a whole command."""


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
    parser.add_argument("--program-log", type=Path, required=True, help="gets the program's output")


class Recorder:
    def __init__(self, args: argparse.Namespace, step: str) -> None:
        self.workload = read_workload(args.workload)
        self.options: dict[str, str] = dict(args.option)
        self.versions: dict[str, str] = {}
        self.folders: dict[str, Path] = {}
        for folder in args.backends:
            name, versions = read_receipt(folder)
            self.folders[name] = folder.absolute()
            self.versions |= versions
        self.step = step
        self.timeout_s: float = args.timeout
        self.reported_time: re.Pattern[str] | None = args.reported_time
        self.log: Path = args.program_log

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

    def record(self, traces: Path, profiling: bool, prefix: Prefix = list) -> Duration:
        """Run with the back ends attached; their traces go to the folder `traces`."""
        with tempfile.TemporaryDirectory(prefix="phasepoint-") as links:
            backends = [
                BACKENDS[name](_preloadable(folder, Path(links)))
                for name, folder in self.folders.items()
            ]
            launch = Launch(traces.absolute(), profiling, self.options, self._environment())
            for backend in backends:
                backend.wrap(launch)
            return self._run(launch, backends, prefix, self.timeout_s)

    def run_bare(self, expected_s: float, prefix: Prefix) -> Duration:
        """Run with nothing attached. There are then no markers to show that it is alive."""
        with tempfile.TemporaryDirectory(prefix="phasepoint-") as empty:
            launch = Launch(Path(empty), False, {}, self._environment())
            for name in filter(self._steering, self.folders):
                BACKENDS[name](_preloadable(self.folders[name], Path(empty))).wrap(launch)
            return self._run(launch, [], prefix, self.timeout_s + 2 * expected_s)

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
            "marks, set `markers: none` to profile in fixed intervals."
        )

    def _steering(self, backend: str) -> dict[str, str]:
        return BACKENDS[backend].steering(self._environment())

    def _versions_text(self) -> str:
        versions = {**self.versions, "NVIDIA driver": driver_version() if self.uses_gpu else None}
        return ", ".join(f"{name} {version}" for name, version in versions.items() if version)

    def _environment(self) -> dict[str, str]:
        return {**os.environ, **self.workload.environment}

    def _run(
        self, launch: Launch, backends: Sequence[Backend], prefix: Prefix, timeout_s: float
    ) -> Duration:
        words = [*launch.wrappers, *self.workload.command]
        environment = {**launch.inherited, _RUN_ID: str(launch.traces)}
        if self.workload.launcher:
            # A launcher may start the program on another node, with that node's environment.
            words = [
                *self.workload.launcher,
                *_env(self.workload.environment | launch.variables),
                *words,
            ]
        else:
            environment |= launch.variables
        tools = self._versions_text() if backends else ""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with (
            self.log.open("wb") as log,
            tempfile.TemporaryDirectory(prefix=".partial-", dir=self.log.parent) as scratch,
        ):
            started = time.monotonic_ns()
            process = subprocess.Popen(
                prefix(words),
                cwd=self.workload.directory or scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            try:
                ended = watch(process, launch.traces, self.step, timeout_s, tools)
            finally:
                kill_marked(_RUN_ID, str(launch.traces))
        output = _tail(self.log)
        self._check(process.returncode, output, launch.traces, backends)
        return Duration(ended - started, self._reported(output))

    def _check(self, status: int, output: str, traces: Path, backends: Sequence[Backend]) -> None:
        # A script may go on, and exit 0, after a back end has ended its child.
        for error in traces.glob("*.error"):
            reason = error.read_text(errors="replace") or f"the disk of {traces.parent} is full."
            raise InputError(f"{self.step} failed: {reason}")
        advice = [text for backend in backends if (text := backend.explain_failure(output))]
        if status == 0 and not advice:
            return
        how = (
            f"was killed by a signal ({signal.strsignal(-status)})"
            if status < 0
            else f"exited with status {status}"
        )
        said = "".join(f"\n  {line}" for line in output.splitlines()[-15:])
        raise InputError(
            f"{self.step} failed: `{shlex.join(self.workload.command)}` {how}. "
            + "".join(f"{text} " for text in advice)
            + (f"Its output is in {self.log} and ends:{said}" if said else "It printed nothing.")
        )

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


def _env(variables: Mapping[str, str]) -> list[str]:
    return ["env", *(f"{key}={value}" for key, value in variables.items())]


def _preloadable(folder: Path, links: Path) -> Path:
    """LD_PRELOAD splits at blanks and colons, and has no way to quote them."""
    if not re.search(r"[\s:]", str(folder)):
        return folder
    (links / folder.name).symlink_to(folder)
    return links / folder.name


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace")
