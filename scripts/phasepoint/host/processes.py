"""Stop processes that would otherwise outlive their run."""

import os
import signal
from contextlib import suppress

import psutil


def kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def kill_marked(variable: str, value: str, number: int = signal.SIGKILL) -> None:
    """Kill every other process that inherited this environment variable, orphans included."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(variable) == value:
                process.send_signal(number)
