"""Wait for a program, show its progress, and end it if it hangs."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from phasepoint.core.errors import InputError
from phasepoint.core.marks import read_processes
from phasepoint.core.processes import kill_tree

# Rare, because looking at the traces takes a little time from the run being timed.
LOOK_EVERY_S = 10.0


def _progress(traces: Path) -> tuple[int, int, str | None]:
    """Markers passed, bytes of trace, and the last kernel or marker."""
    marked = [p for p in read_processes(traces) if len(p.stamps) or p.announced]
    last = None
    if marked:
        busiest = max(marked, key=lambda process: len(process.stamps))
        last = busiest.announced or busiest.last_marker
    size = 0
    for path in traces.rglob("*"):
        # A user's own profiler may remove its files; marks grow only ahead of their stamps.
        with suppress(FileNotFoundError):
            size += 0 if path.suffix in (".marks", ".names") else path.stat().st_size
    return sum(len(process.stamps) for process in marked), size, last


def watch(process: subprocess.Popen[bytes], traces: Path, step: str, timeout_s: float) -> int:
    """Returns the monotonic time of its exit, in nanoseconds. `step` names it in messages."""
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
            markers, size, last = _progress(traces)
            now = time.monotonic()
            if (markers, size) != seen:
                seen, advanced = (markers, size), now
            elif now - advanced >= timeout_s:
                where = f"The last kernel or marker was {last}." if last else "It passed none."
                raise InputError(
                    f"{step} passed no marker for {timeout_s:g} s and was stopped. {where} "
                    "If the program is only slow, raise the workload's timeout. Kernels that wait "
                    "for each other, as in NCCL with several GPUs a process, cannot be profiled."
                )
            done = f", {size / 1e6:.1f} MB of trace" if size else ""
            done = f", {markers:,} markers" if markers else done
            print(f"{step}: {now - started:.0f} s{done}", file=sys.stderr, flush=True)
    finally:
        if not ended:
            kill_tree(process.pid)
