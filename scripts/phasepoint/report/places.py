"""Name places in a program's code by function and source line, from its files as they are now."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phasepoint.backends.native.binary import Binary, open_binary
from phasepoint.formats.markers import split_address, split_barrier
from phasepoint.formats.origin import ABSENT, PRESENT, Origin, portable
from phasepoint.report.source_lines import Line, SourceLines
from phasepoint.support.files import file_sha256


@dataclass(frozen=True)
class Place:
    function: str
    line: Line | None


def _follows_call(binary: Binary, address: int) -> bool:
    return binary.code(address - 5, 1) == b"\xe8" or binary.code(address - 6, 2) == b"\xff\x15"


class Places:
    def __init__(self, modules: Iterable[str], origin: Origin | None) -> None:
        self._paths = {Path(module).name: module for module in modules}
        self._digests = origin.files if origin else {}
        self._binaries: dict[str, Binary | None] = {}
        self._lines: dict[str, SourceLines | None] = {}

    def _binary(self, module: str) -> Binary | None:
        """None for a file that has changed since the profile, whose names would be wrong."""
        if module not in self._binaries:
            binary, digest = open_binary(module), self._digests.get(portable(Path(module)))
            if binary and digest not in (None, ABSENT, PRESENT):
                binary = binary if file_sha256(Path(module)) == digest else None
            self._binaries[module] = binary
        return self._binaries[module]

    def line(self, module: str, offset: int) -> Line | None:
        if not (binary := self._binary(module)):
            return None
        try:
            if module not in self._lines:
                self._lines[module] = SourceLines(Path(module))
            lines = self._lines[module]
            return lines.at(binary.base + offset) if lines else None
        # pyelftools meets DWARF that it does not know with errors of any kind. The page can do
        # without lines, and must not be lost for them.
        except Exception:
            self._lines[module] = None
            return None

    def of_marker(self, marker: str) -> Place | None:
        """None unless it is an address in a function with a name."""
        site, _ = split_barrier(marker) or (marker, "")
        name, offset = split_address(site) or ("", 0)
        module = self._paths.get(name)
        if not module or not (binary := self._binary(module)):
            return None
        address = binary.base + offset
        # A region or a barrier is known by the address that its call returns to.
        offset -= _follows_call(binary, address) and address not in binary.functions[:, 0]
        (function,) = binary.names_at(np.array([binary.base + offset]))
        return Place(function, self.line(module, offset)) if function else None
