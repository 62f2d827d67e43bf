"""Wait for a program, show its progress, and end it if it hangs."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from phasepoint.formats.stamps import count_markers, read_processes
from phasepoint.host.processes import kill_tree
from phasepoint.support.errors import InputError

# Rare, because looking at the traces takes a little time from the run being timed.
LOOK_EVERY_S = 10.0


def _progress(traces: Path) -> tuple[int, int]:
    """Markers passed, and bytes of trace."""
    markers = size = 0
    for path in traces.rglob("*"):
        # A user's own profiler may remove its files.
        with suppress(FileNotFoundError):
            if path.suffix == ".marks":
                markers += count_markers(path)
            elif path.suffix != ".names":
                size += path.stat().st_size
    return markers, size


def _last_marker(traces: Path) -> str | None:
    marked = [p for p in read_processes(traces) if len(p.stamps) or p.announced]
    busiest = max(marked, key=lambda process: len(process.stamps), default=None)
    return (busiest.announced or busiest.last_marker) if busiest else None


def watch(
    process: subprocess.Popen[bytes], traces: Path, step: str, timeout_s: float, tools: str = ""
) -> int:
    """Returns the monotonic time of its exit, in nanoseconds. Messages name `step`, `tools`."""
    ended: list[int] = []

    def wait() -> None:
        process.wait()
        ended.append(time.monotonic_ns())

    waiter = threading.Thread(target=wait, daemon=True)
    waiter.start()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    started = advanced = time.monotonic()
    seen = (0, 0)
    try:
        while True:
            waiter.join(min(LOOK_EVERY_S, timeout_s))
            if ended:
                return ended[0]
            markers, size = _progress(traces)
            now = time.monotonic()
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
            done = f", {size / 1e6:.1f} MB of trace" if size else ""
            done = f", {markers:,} markers" if markers else done
            print(f"{step}: {now - started:.0f} s{done}", file=sys.stderr, flush=True)
    finally:
        if not ended:
            kill_tree(process.pid)
