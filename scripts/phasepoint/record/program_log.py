"""The file that gets a program's output, in which it may print its own secrets."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from phasepoint.formats.secrets import HIDDEN

_BLOCK_BYTES = 1 << 20


def copy_hidden(source: IO[bytes], target: IO[bytes], secrets: Sequence[str]) -> None:
    values = [os.fsencode(secret) for secret in secrets]
    overlap, pending = max(map(len, values), default=0), b""
    while block := source.read(_BLOCK_BYTES):
        pending += block
        for value in values:
            pending = pending.replace(value, HIDDEN.encode())
        ready = max(0, len(pending) - overlap)
        target.write(pending[:ready])
        pending = pending[ready:]
    target.write(pending)


@contextmanager
def program_log(path: Path, secrets: Sequence[str]) -> Iterator[IO[bytes]]:
    """With secrets to hide, the output goes to a file with no name until the run ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w+b") as log:
        if not secrets:
            yield log
            return
        with tempfile.TemporaryFile(dir=path.parent) as raw:
            try:
                yield raw
            finally:
                raw.seek(0)
                copy_hidden(raw, log, secrets)


def tail(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _BLOCK_BYTES))
    return log.read().decode(errors="replace")
