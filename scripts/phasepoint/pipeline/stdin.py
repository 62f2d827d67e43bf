"""What `phasepoint run` was given as standard input, which every run of the program must get."""

import fcntl
import os
import stat
import sys
import termios
from pathlib import Path

from phasepoint.formats.workload import UNREAD_PIPE
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path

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


def has_bytes_waiting() -> bool:
    return any(fcntl.ioctl(0, termios.FIONREAD, bytes(4)))


def store_pipe(folder: Path) -> str:
    path = folder / "stdin"
    print(f"The program reads standard input, so that is stored as {path}.", file=sys.stderr)
    with atomic_path(path) as scratch:
        scratch.touch(0o600)
        with scratch.open("wb") as file:
            while block := os.read(0, 1 << 20):
                if file.write(block) and file.tell() > LARGEST_PIPE_BYTES:
                    raise InputError(
                        f"Standard input is longer than {LARGEST_PIPE_BYTES >> 30} GiB. Save it, "
                        "and redirect from that file."
                    )
    return str(path.absolute())
