"""What `phasepoint run` was given as standard input, which every run of the program must get."""

import fcntl
import os
import stat
import sys
import termios
from contextlib import suppress
from pathlib import Path

import psutil

from phasepoint.formats.workload import UNREAD_PIPE
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path, file_sha256

LARGEST_PIPE_BYTES = 16 << 30


def redirection() -> str | None:
    """A pipe is left unread until the program asks: it may never end, or be a script's own."""
    try:
        given = os.fstat(0)
    except OSError:
        return None
    if stat.S_ISCHR(given.st_mode):
        return None
    if stat.S_ISREG(given.st_mode) and given.st_nlink and os.lseek(0, 0, os.SEEK_CUR) == 0:
        return str(Path("/proc/self/fd/0").readlink())
    return UNREAD_PIPE


def is_fed() -> bool:
    """By the command before ours in a shell's pipeline, however slow, or with bytes that wait."""
    for sibling in psutil.Process(os.getppid()).children():
        with suppress(OSError):
            output = Path(f"/proc/{sibling.pid}/fd/1").stat()
            if stat.S_ISFIFO(output.st_mode) and os.path.samestat(output, os.fstat(0)):
                return True
    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))


def store_pipe(folder: Path) -> str:
    """Named by its contents, so that the input of an earlier command is not lost."""
    path = folder / "stdin-new"
    print(f"The program reads standard input, so that is stored in {folder}.", file=sys.stderr)
    with atomic_path(path) as scratch:
        scratch.touch(0o600)
        with scratch.open("wb") as file:
            while block := os.read(0, 1 << 20):
                if file.write(block) and file.tell() > LARGEST_PIPE_BYTES:
                    raise InputError(
                        f"Standard input is longer than {LARGEST_PIPE_BYTES >> 30} GiB. Save it, "
                        "and redirect from that file."
                    )
    return str(path.replace(folder / f"stdin-{file_sha256(path)[:12]}").absolute())


def drop_other_pipes(folder: Path, kept: str | None) -> None:
    for path in folder.glob("stdin-" + "[0-9a-f]" * 12):
        if path.name != Path(kept or "").name:
            path.unlink()
