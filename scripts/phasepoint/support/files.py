"""Atomic outputs and versioned JSON."""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from phasepoint.support.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def remove_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    # /dev/stdout looks like a plain file when the shell has redirected it to one.
    in_devices = path.absolute().parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
    return in_devices or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch name, with the same suffix, that becomes `path` if the block succeeds."""
    if _is_stream(path):
        yield path  # renaming would replace the device or pipe itself
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        # A failed write names no file, and the user knows nothing of the scratch one.
        if error.errno in _NO_ROOM and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        remove_path(scratch)


@contextmanager
def atomic_files(folder: Path) -> Iterator[Callable[[str], Path]]:
    """Yield what gives a scratch name for a file. None takes its own until all are written."""
    with ExitStack() as pending:
        yield lambda name: pending.enter_context(atomic_path(folder / name))


@contextmanager
def atomic_directory(path: Path, receipt: str | None = None) -> Iterator[Path]:
    """Like `atomic_path`, for a folder that phasepoint owns: any earlier one is replaced.

    Where the user names the folder, pass `receipt`, a file that only an earlier output would hold.
    """
    if receipt and path.exists() and not (path / receipt).exists() and any(path.iterdir()):
        raise InputError(f"{path}: holds other files, which would be lost. Name a new folder.")
    with atomic_path(path) as scratch:
        scratch.mkdir()
        yield scratch
        remove_path(path)


def write_text(path: Path, text: str, private: bool = False) -> None:
    """Only its owner can read a `private` file."""
    with atomic_path(path) as scratch:
        if private:
            scratch.touch(0o600, exist_ok=False)
        # A path or argument may be any bytes. In JSON these escapes read back as the same bytes.
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, version: int, content: Mapping[str, Any], private: bool = False) -> None:
    document = {"format_version": version, **content}
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    write_text(path, text + "\n", private)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_version(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise InputError(
            f"{path}: format version is {found}, but this phasepoint reads up to {newest}. "
            "Check that it is the right file, or upgrade phasepoint."
        )


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """Read a file of `write_json`, leaving out its version."""
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected a JSON object written by phasepoint")
    check_version(path, document.pop("format_version", None), newest)
    return document
