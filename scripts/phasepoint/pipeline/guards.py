"""Checks made once, before a workflow's first job."""

import fcntl
import os
import signal
import threading
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

from phasepoint.host.gpus import visible_gpus
from phasepoint.host.processes import kill_marked
from phasepoint.pipeline.ownership import is_ours
from phasepoint.support.errors import InputError
from phasepoint.support.files import remove_path

_OWNER = "PHASEPOINT_LOCK"


def require_gpu(wanted_for: Iterable[str]) -> None:
    names = sorted(set(wanted_for))
    if names and not visible_gpus():
        raise InputError(
            f"An NVIDIA GPU is needed for {', '.join(names)}, and this machine shows none."
        )


def require_encodable(config: object) -> None:
    try:
        os.fsencode(str(config))
    except UnicodeEncodeError as error:
        raise InputError(
            f"config: this locale cannot write {error.object[error.start]!a} in a command. Set "
            "LC_ALL=C.UTF-8."
        ) from None


def lock(file: Path, guarded: Path, private: bool = False) -> int:
    """Hold `file` until the descriptor returned is closed, or this process ends."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600 if private else 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(
            f"Another run is using {guarded.absolute()}; wait for it, or work in another folder."
        ) from None
    return descriptor


def is_in_use(folder: Path) -> bool:
    """By this pipeline or another."""
    if not (folder / ".lock").exists():
        return False
    try:
        os.close(lock(folder / ".lock", folder))
    except InputError:
        return True
    return False


def _end_jobs_on_sigterm(owner: Path) -> None:
    """Snakemake answers by waiting for its jobs, and a program may run for days."""
    snakemakes = signal.getsignal(signal.SIGTERM)

    def handle(number: int, frame: FrameType | None) -> None:
        if callable(snakemakes):
            snakemakes(number, frame)
        kill_marked(_OWNER, str(owner), signal.SIGTERM)

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handle)


def claim_folder(folder: Path) -> None:
    """Hold `folder` until this process ends, and clear away what a killed run left in it.

    Snakemake's own lock outlives a SIGKILL and must be undone by hand. The kernel drops this one.
    """
    owner = folder.absolute() / ".lock"
    lock(owner, folder)
    # Jobs outlive a killed Snakemake, and would disturb this run's timing.
    kill_marked(_OWNER, str(owner))
    os.environ[_OWNER] = str(owner)
    _end_jobs_on_sigterm(owner)
    for results in filter(is_ours, folder.iterdir()):
        for leftover in [*results.glob(".partial-*"), *results.glob("*/.partial-*")]:
            remove_path(leftover)
