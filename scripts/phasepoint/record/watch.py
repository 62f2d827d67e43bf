"""Wait for a program, show its progress, and end it if it hangs."""

import os
import platform
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil

from phasepoint.formats.stamps import count_markers, read_processes
from phasepoint.host.processes import kill_tree
from phasepoint.support.errors import InputError

# Rare, because looking at the traces takes a little time from the run being timed.
LOOK_EVERY_S = 10.0
_PIPELINE_LOOK_S = 1.0
# A program that spins for ever is sampled, and counted in a trial, all the same.
_NO_PROGRESS = (".names", ".places", ".modules", ".trial")
PIPELINE_ID = "PHASEPOINT_PIPELINE"
"""The host and process id of the Snakemake behind this job, whose death ends the program."""


def _progress(traces: Path) -> tuple[int, int]:
    """Markers passed by the busiest process, and bytes of trace."""
    markers = size = 0
    for path in traces.rglob("*"):
        # A user's own profiler may remove its files.
        with suppress(FileNotFoundError):
            if path.suffix == ".marks":
                markers = max(markers, count_markers(path))
            elif path.suffix not in _NO_PROGRESS:
                size += path.stat().st_size
    return markers, size


def _last_marker(traces: Path) -> str | None:
    marked = [p for p in read_processes(traces) if len(p.stamps) or p.announced]
    busiest = max(marked, key=lambda process: len(process.stamps), default=None)
    return (busiest.announced or busiest.last_marker) if busiest else None


def find_pipeline() -> psutil.Process | None:
    """Ends this job if that has died already, since it is then no ancestor of ours."""
    if not (wanted := os.getenv(PIPELINE_ID)):
        return None
    host, _, pid = wanted.rpartition(" ")
    for parent in psutil.Process().parents():
        if parent.pid == int(pid):
            return parent
    if host == platform.node() and not psutil.pid_exists(int(pid)):
        sys.exit(128 + signal.SIGKILL)
    return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def describe_progress(seconds: float, markers: int, size: int, expected: int | None) -> str:
    if expected and 0 < markers < expected:
        left = timedelta(seconds=round(seconds * (expected - markers) / markers))
        return f"{markers / expected:.0%} of {expected:,} markers, about {left} left"
    written = f"{size / 1e6:.1f} MB of trace" if size >= 1e5 else "still running"
    done = f"{markers:,} markers" if markers else written
    return f"{done} after {timedelta(seconds=round(seconds))}"


def watch(
    process: subprocess.Popen[bytes],
    traces: Path,
    step: str,
    timeout_s: float,
    tools: str,
    expected_markers: int | None,
    pipeline: psutil.Process | None,
) -> int:
    """Returns the monotonic time of its exit, in nanoseconds. Messages name `step`, `tools`."""
    ended: list[int] = []

    def wait() -> None:
        process.wait()
        ended.append(time.monotonic_ns())

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    started = advanced = looked = time.monotonic()
    seen = (0, 0)
    try:
        while True:
            waiter.join(_PIPELINE_LOOK_S)
            if ended:
                return ended[0]
            if pipeline and not _is_alive(pipeline):
                sys.exit(128 + signal.SIGKILL)
            if (now := time.monotonic()) - looked < min(LOOK_EVERY_S, timeout_s):
                continue
            looked, (markers, size) = now, _progress(traces)
            if (markers, size) != seen:
                seen, advanced = (markers, size), now
            elif now - advanced >= timeout_s:
                last = _last_marker(traces)
                where = f"The last kernel or marker was {last}." if last else "It passed none."
                raise InputError(
                    f"{step} passed no marker for {timeout_s:g} s and was stopped. {where} "
                    "If the program is only slow, raise the workload's timeout. Kernels that wait "
                    "for each other, as in NCCL with several GPUs a process, cannot be profiled."
                    + (
                        f" Check that these support this machine and driver: {tools}."
                        if tools
                        else ""
                    )
                )
            done = describe_progress(now - started, markers, size, expected_markers)
            print(f"{step}: {done}", file=sys.stderr, flush=True)
    finally:
        if not ended:
            kill_tree(process.pid)
