"""Checks made once, before a workflow's first job."""

import fcntl
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from phasepoint.host.gpus import visible_gpus
from phasepoint.host.processes import kill_marked
from phasepoint.support.errors import InputError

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


def lock(file: Path, guarded: Path) -> int:
    """Hold `file` until the descriptor returned is closed, or this process ends."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(
            f"Another run is using {guarded.absolute()}; wait for it, or work in another folder."
        ) from None
    return descriptor


def claim_folder(folder: Path) -> None:
    """Hold `folder` until this process ends, and clear away what a killed run left in it.

    Snakemake's own lock outlives a SIGKILL and must be undone by hand. The kernel drops this one.
    """
    owner = folder.absolute() / ".lock"
    lock(owner, folder)
    # Jobs outlive a killed Snakemake, and would disturb this run's timing.
    kill_marked(_OWNER, str(owner))
    os.environ[_OWNER] = str(owner)
    for pattern in ("*/.partial-*", "*/*/.partial-*"):
        for leftover in folder.glob(pattern):
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()
