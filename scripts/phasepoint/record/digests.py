"""Files' SHA-256s, kept for as long as a file's inode, size and times show it untouched."""

import os
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from phasepoint.formats.origin import ABSENT, PRESENT
from phasepoint.support.errors import InputError
from phasepoint.support.files import file_sha256, read_json, write_json

FORMAT_VERSION = 1
# File systems stamp coarsely, so a file this fresh could change again under the same stamp.
_SETTLED_NS = 10**9


class Digests:
    def __init__(self, folder: Path) -> None:
        self._file = folder / ".digests.json"
        self._known: dict[str, list[str]] = {}
        self._grown = False
        with suppress(FileNotFoundError, InputError):
            self._known = read_json(self._file, FORMAT_VERSION)["files"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._grown and self._file.parent.is_dir():
            write_json(self._file, FORMAT_VERSION, {"files": self._known}, private=True)

    def __getitem__(self, path: Path | str) -> str:
        """ABSENT or PRESENT where there is nothing to read."""
        name = os.fspath(Path(path).absolute())
        try:
            found = Path(name).stat()
        except OSError:
            return ABSENT
        if not stat.S_ISREG(found.st_mode) or not os.access(name, os.R_OK):
            return PRESENT
        # No program can set the change time, so an older file put in its place shows too.
        stamp = f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
        if (known := self._known.get(name)) and known[0] == stamp:
            return known[1]
        settled = time.time_ns() - found.st_ctime_ns > _SETTLED_NS
        digest = file_sha256(Path(name))
        if settled:
            self._known[name], self._grown = [stamp, digest], True
        return digest
