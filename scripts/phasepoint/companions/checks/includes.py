"""The user's headers that some files include, so that a rule notices when they change."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_INCLUDE = re.compile(rb'#\s*include\s*["<]([^">\n]+)')


def with_headers(sources: Iterable[str], flags: Iterable[str]) -> list[str]:
    """`flags` are a compiler's words, or folders."""
    files, named = list(sources), [flag.removeprefix("-I") for flag in flags]
    known = {Path(file).resolve() for file in files}
    for file in filter(os.path.isfile, files):
        for name in _INCLUDE.findall(Path(file).read_bytes()):
            for folder in [str(Path(file).parent), *named]:
                header = Path(folder, os.fsdecode(name))
                if os.path.isfile(header) and header.resolve() not in known:  # noqa: PTH113
                    known.add(header.resolve())
                    files.append(str(header))
    return files
