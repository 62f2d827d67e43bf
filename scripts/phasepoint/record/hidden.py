"""Tell a program that has no markers from one whose markers cannot be seen."""

import mmap
import shutil
from pathlib import Path

from phasepoint.backends import MARKER_SOURCES
from phasepoint.formats.workload import Workload


def _holds(program: Path, signs: tuple[bytes, ...]) -> bool:
    with program.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
            return any(code.find(sign) >= 0 for sign in signs)


def explain_hidden_markers(workload: Workload) -> str | None:
    """If a program that the command names has a runtime linked into it."""
    located = (shutil.which(Path(workload.directory or "", word)) for word in workload.command)
    for program in map(Path, filter(None, located)):
        for source in MARKER_SOURCES.values():
            if source.static_signs and _holds(program, source.static_signs):
                return (
                    f"{program.name} links its runtime statically, which hides its "
                    f"{source.events}. Link the runtime as a shared library to cut at them."
                )
    return None
