"""`phasepoint undo`, and the guard that ends a run and undoes it however its recorder dies."""

import argparse
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from phasepoint.host.processes import kill_marked
from phasepoint.record.journal import Journal
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import user_cache

RUN_ID = "PHASEPOINT_RUN"
"""Every process of a run inherits it. Its value is the journal's folder."""
OUTPUTS = "outputs"
_PREFIX = ".undo-"
_GUARD_WAIT_S = 60


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, help=f"a folder results/NAME/{_PREFIX}*")


def run(args: argparse.Namespace) -> None:
    journal = Journal(args.journal.absolute())
    if not journal.folder.name.startswith(_PREFIX) or not journal.file.exists():
        raise InputError(f"{args.journal}: is not the journal of a run.")
    kill_marked(RUN_ID, str(journal.folder))
    journal.undo(journal.folder.with_name(OUTPUTS))
    shutil.rmtree(journal.folder)


@contextmanager
def taking_turns(paths: Iterable[Path]) -> Iterator[None]:
    """Runs that change the same file must not overlap, on this machine or a cluster's others."""
    with ExitStack() as held:
        # Stripes bound the number of open files, however many a run writes.
        for stripe in sorted({hashlib.sha256(bytes(path)).hexdigest()[:2] for path in paths}):
            lock = user_cache() / "locks" / stripe
            with suppress(OSError):  # some clusters' nodes cannot write to the home folder
                lock.parent.mkdir(parents=True, exist_ok=True)
                fcntl.flock(held.enter_context(lock.open("w")), fcntl.LOCK_EX)
        yield


@contextmanager
def guarded(results: Path) -> Iterator[Journal]:
    """A new journal. What it holds is undone unless the block succeeds."""
    journal = Journal(Path(tempfile.mkdtemp(prefix=_PREFIX, dir=results)).absolute())
    journal.file.touch()
    undo = [sys.executable, "-m", "phasepoint", "undo", str(journal.folder)]
    with (journal.folder / "began").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The shell costs nothing while it waits, and outlives a SIGKILL to our process group.
        guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ || exec "$@"', "guard", *undo],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={k: v for k, v in os.environ.items() if not k.startswith("PHASEPOINT_")},
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        try:
            yield journal
        except BaseException:
            if guard.communicate() and journal.folder.exists():
                raise _left_changed(journal) from None
            raise
        guard.communicate(b"\n")
        shutil.rmtree(journal.folder)


def _left_changed(journal: Journal) -> InputError:
    paths = ", ".join(str(change.path) for change in journal.changes()[:3])
    return InputError(
        f"A run that was stopped has left files changed: {paths}. To put them back, run "
        f"`phasepoint undo {shlex.quote(str(journal.folder))}`. To keep them, delete that folder."
    )


def recover(results: Path) -> None:
    """After a crash that took the guard too. Since then the user may have changed the files."""
    for folder in results.glob(f"{_PREFIX}*"):
        journal, deadline = Journal(folder.absolute()), time.monotonic() + _GUARD_WAIT_S
        try:
            with (folder / "began").open("r+") as lock:
                while not _acquired(lock.fileno()):
                    if time.monotonic() > deadline:
                        raise InputError(f"Another run is using {results.absolute()}; wait for it.")
                    time.sleep(0.1)
            if any(change.original and not change.repeatable for change in journal.changes()):
                raise _left_changed(journal)
            run(argparse.Namespace(journal=folder))
        except FileNotFoundError:
            shutil.rmtree(folder, ignore_errors=True)


def _acquired(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
