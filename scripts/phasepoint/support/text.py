"""Opening a user's file, compressed or not."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from xopen import xopen

from phasepoint.support.errors import InputError


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    # Given a file and not a name, xopen goes by the content, so a wrong suffix does no harm.
    with path.open("rb") as raw, open(raw.fileno(), "rb", closefd=False) as nameless:
        try:
            with xopen(nameless, "rb", threads=0) as file:
                yield file
        except Exception as error:
            # Each decompressor that xopen may choose has an exception class of its own.
            if not isinstance(error, EOFError | OSError) and not any(
                codec in type(error).__module__ for codec in ("zlib", "igzip", "lzma", "zstd")
            ):
                raise
            raise InputError(
                f"{path}: is cut short or damaged ({error}). Copy it or make it again."
            ) from error


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")


def natural_key(name: str) -> list[str | int]:
    """Sorts `T.2.bb` before `T.10.bb`."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]
