"""What gem5 leaves out of a checkpoint, or gets wrong in one.

It keeps neither the files that the program has written, nor its folder, nor its place in standard
input. It opens files again with their first flags, which may truncate them, and forgets who waits
on a futex.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_FILE, _CLOSED = "2", "6"
_STREAMS = {0: "cin", 1: "cout", 2: "cerr"}
_DESCRIPTOR = re.compile(r"\.fdarray\.Entry(\d+)\]\nclass=(\d+)\n((?:\w+=.*\n)*)")


def _is_open(name: str | Path) -> bool:
    """Whether the name still leads to a file that gem5 holds."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if descriptor.samefile(name):
                return True
    return False


def _can_be_restored(text: str) -> bool:
    for number, kind, rest in _DESCRIPTOR.findall(text):
        name = "".join(re.findall(r"(?m)^_fileName=(.*)", rest))
        if int(number) in _STREAMS:
            if name != _STREAMS[int(number)]:
                return False
        elif kind != _CLOSED and not (kind == _FILE and _is_open(name)):
            return False
    return all(Path(name).is_file() for name in re.findall(r"\nname=(.*)\nfileOffset=", text))


def _copy(source: Path, target: Path) -> None:
    """Makes the target what the source is, even absent. A folder's entries are copied apart."""
    if target.is_symlink() or (target.is_file() and (source.is_symlink() or not source.is_file())):
        target.unlink()
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
    elif source.is_symlink() or source.is_file():
        shutil.copy2(source, target, follow_symlinks=False)


class State:
    """`written` are the files that the program changes. The pipeline undoes each run's changes."""

    def __init__(self, written: Sequence[str]) -> None:
        self._written = [Path(name) for name in written]
        self._home = Path.cwd()
        self._is_scratch = not any(self._home.iterdir())

    def _name_from_here(self, name: re.Match[str]) -> str:
        """gem5 keeps a file's name as the program gave it, perhaps before it changed folder."""
        first = self._home / name[0]
        return os.path.relpath(first) if _is_open(first) and not _is_open(name[0]) else name[0]

    def save(self, checkpoint: Path) -> bool:
        """False if the program holds what no file can stand for, such as a pipe."""
        listing = checkpoint / "m5.cpt"
        text = re.sub(
            r"(?<=\n_fileName=).*", self._name_from_here, os.fsdecode(listing.read_bytes())
        )
        if not _can_be_restored(text):
            return False
        kept_flags = ~(os.O_TRUNC | os.O_EXCL)
        text = re.sub(r"(?<=\n_flags=)\d+", lambda flags: str(int(flags[0]) & kept_flags), text)
        # A futex may wake for no reason, so a sleeping thread looks again and goes back to sleep.
        text = re.sub(r"(\.xc\.\d+\]\n(?:\w+=.*\n)*_status=)1\n", r"\g<1>0\n", text)
        text = re.sub(r"(\.core\.power_state\]\ncurrState=)2\n", r"\g<1>1\n", text)
        listing.write_bytes(os.fsencode(text))
        for number, path in enumerate(self._written):
            _copy(path, checkpoint / f"file-{number}")
        if self._is_scratch:
            shutil.copytree(self._home, checkpoint / "scratch", symlinks=True)
        offset = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(os.fstat(0).st_mode) else 0
        state = {"folder": os.path.relpath(Path.cwd(), self._home), "input": offset}
        (checkpoint / "state.json").write_text(json.dumps(state))
        return True

    def restore(self, checkpoint: Path) -> None:
        if (checkpoint / "scratch").exists():
            shutil.copytree(checkpoint / "scratch", self._home, symlinks=True, dirs_exist_ok=True)
        copies = {path: checkpoint / f"file-{n}" for n, path in enumerate(self._written)}
        for path in sorted(copies):
            _copy(copies[path], path)
        for path in sorted(copies, reverse=True):
            if path.is_dir() and not copies[path].exists():
                with suppress(OSError):  # whatever else is in it is not the program's
                    path.rmdir()
        state = json.loads((checkpoint / "state.json").read_text())
        os.chdir(state["folder"])
        if state["input"]:
            os.lseek(0, state["input"], os.SEEK_SET)
