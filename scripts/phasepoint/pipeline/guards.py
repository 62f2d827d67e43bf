"""Checks made once, before a workflow's first job."""

import fcntl
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from phasepoint.core.errors import InputError
from phasepoint.core.gpus import visible_gpus
from phasepoint.core.processes import kill_marked

_OWNER = "PHASEPOINT_LOCK"


def require_gpu(wanted_for: Iterable[str]) -> None:
    names = sorted(set(wanted_for))
    if names and not visible_gpus():
        raise InputError(
            f"An NVIDIA GPU is needed for {', '.join(names)}, and this machine shows none."
        )


def claim_folder(folder: Path) -> None:
    """Hold `folder` until this process ends, and clear away what a killed run left in it.

    Snakemake's own lock outlives a SIGKILL and must be undone by hand. The kernel drops this one.
    """
    lock = folder.absolute() / ".lock"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(lock, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(
            f"Another run is using {folder.absolute()}; wait for it, or work in another folder."
        ) from None
    # Jobs outlive a killed Snakemake, and would disturb this run's timing.
    kill_marked(_OWNER, str(lock))
    os.environ[_OWNER] = str(lock)
    for pattern in ("*/.partial-*", "*/*/.partial-*"):
        for leftover in folder.glob(pattern):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()
