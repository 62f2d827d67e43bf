"""What a run did to files, with their earlier contents, so that it can be undone.

native/files/ writes one as it follows a run. Other runs save the files known to change.
"""

import os
import shutil
import stat
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from phasepoint.formats.origin import portable

_CLOCK_SKEW_NS = 5 * 10**9


class Event(StrEnum):
    READ = "r"
    LISTED = "l"
    SEARCHED = "s"
    """Listed in the way of Python's importer."""
    ABSENT = "a"
    UNASKED = "u"
    """Takes back an ABSENT that came from the profiler, not from the program."""
    PRESENT = "p"
    STANDARD_INPUT = "i"
    REPLACED = "T"
    """Written from scratch, whether or not it existed."""
    MODIFIED = "M"
    """Changed in any other way: updated, appended to, removed or created only if absent."""
    LEFT_ALONE = "w"
    """Written in a cache, where nothing is saved."""
    FAILED = "!"


@dataclass(frozen=True)
class Change:
    path: Path
    original: Path | None
    """Its copy in the journal, whose name ends in its inode. None if it did not exist."""
    repeatable: bool
    """Whether a second run would do the same with what this one left."""

    def happened(self) -> bool:
        """A file that is open for writing may never be written."""
        if not (self.original and _exists(self.path)):
            return bool(self.original) or _exists(self.path)
        return not self.has_same_inode() or _state(self.path) != _state(self.original)

    def has_same_inode(self) -> bool:
        return str(self.original).endswith(f"-{self.path.lstat().st_ino}")


def _exists(path: Path) -> bool:
    """Not if a link has taken the place of a folder above it, and leads to another file."""
    return os.path.lexists(path) and os.path.realpath(path.parent) == str(path.parent)


def _state(path: Path) -> object:
    found = path.lstat()
    if stat.S_ISREG(found.st_mode):
        return found.st_size, found.st_mtime_ns
    return path.readlink() if path.is_symlink() else stat.S_IFMT(found.st_mode)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _copy(source: Path, target: Path) -> None:
    if _is_folder(source):
        target.mkdir(stat.S_IMODE(source.stat().st_mode), exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "events"

    def note(self, event: Event, path: Path, detail: str) -> None:
        with self.file.open("ab") as file:
            file.write(os.fsencode(f"{event}{path}\0{detail}\0"))

    def save(self, path: Path) -> None:
        name = f"{abs(hash(path))}-{path.lstat().st_ino}" if os.path.lexists(path) else ""
        if name:
            _copy(path, self.folder / name)
        self.note(Event.MODIFIED, path, name)

    def events(self) -> list[tuple[Event, Path, str]]:
        """Each has the real path, then the path as named or the name of the saved copy."""
        fields = os.fsdecode(self.file.read_bytes()).split("\0")[:-1]
        records = zip(fields[::2], fields[1::2], strict=False)
        events = [(Event(first[0]), Path(first[1:]), detail) for first, detail in records]
        unasked = Counter((Event.ABSENT, *e[1:]) for e in events if e[0] == Event.UNASKED)
        kept = []
        for event in reversed(events):
            if unasked[event]:
                unasked[event] -= 1
            else:
                kept.append(event)
        return kept[::-1]

    def changes(self) -> list[Change]:
        """Those that lasted, parents first."""
        first: dict[Path, Change] = {}
        consulted = set()
        for event, path, detail in self.events():
            if event in (Event.READ, Event.ABSENT):
                consulted.add(path)
            elif event in (Event.REPLACED, Event.MODIFIED) and path not in first:
                repeatable = event == Event.REPLACED and path not in consulted and path.is_file()
                first[path] = Change(path, self.folder / detail if detail else None, repeatable)
        return [
            change
            for path, change in sorted(first.items())
            if change.happened()
            and not (change.original and self.is_visitor(path, change.original))
        ]

    def is_newer(self, path: Path) -> bool:
        """Written since the run began, by the clock of the file system that holds the results."""
        written, began = path.lstat(), (self.folder / "began").stat().st_mtime_ns
        # An archive from a machine whose clock is ahead gives dates in the future, but no ctime.
        if written.st_ctime_ns <= began or written.st_mtime_ns > time.time_ns() + _CLOCK_SKEW_NS:
            return False
        return written.st_mtime_ns > began

    def is_visitor(self, path: Path, content: Path) -> bool:
        """A temporary file that something outside the run, such as mpirun, made for it."""
        temporary = ("/tmp", "/var/tmp", "/dev/shm", os.environ.get("TMPDIR", "/tmp"))
        return (
            any(map(path.is_relative_to, temporary))
            and not path.is_relative_to(Path.cwd())
            and (_is_folder(content) or self.is_newer(content))
        )

    def undo(self, kept: Path) -> None:
        """Put the files back as they were. The run's own versions go to the folder `kept`."""
        changes = self.changes()
        if changes:
            shutil.rmtree(kept, ignore_errors=True)
        for change in reversed(changes):
            if change.path.is_file():
                # A full disk must not stand in the way of the originals.
                with suppress(OSError):
                    kept.mkdir(0o700, exist_ok=True)
                    copy = kept / portable(change.path).lstrip(os.sep)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    (_copy if change.original else shutil.move)(change.path, copy)
            _clear(change)
        for change in changes:
            if change.original:
                change.path.parent.mkdir(parents=True, exist_ok=True)
                _copy(change.original, change.path)


def _clear(change: Change) -> None:
    """Keeps a file that is still the original inode, which other names may share."""
    path = change.path
    if not _exists(path):
        return
    if _is_folder(path):
        with suppress(OSError):  # whatever else is in it is not the run's
            path.rmdir()
    else:
        plain = change.original and not change.original.is_symlink() and change.original.is_file()
        same = plain and not path.is_symlink() and change.has_same_inode()
        if not same or not os.access(path, os.W_OK):
            path.unlink()
