"""The source file and line of an address, from a module's DWARF."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

# pyelftools holds the sections in memory, and decodes about 300 kB of lines a second.
MOST_DEBUG_BYTES, MOST_DECODED_BYTES = 2**29, 2**22


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    @property
    def brief(self) -> str:
        return f"{PurePosixPath(self.file).name}:{self.number}"

    @property
    def in_library_header(self) -> bool:
        return self.file.startswith("/usr/") or "/include/c++/" in self.file


def _spans(unit: Any) -> Iterator[tuple[int, int]]:
    """Of a compilation unit's code. Clang writes no .debug_aranges, which would list them."""
    attributes = unit.get_top_DIE().attributes
    base = attributes["DW_AT_low_pc"].value if "DW_AT_low_pc" in attributes else 0
    if high := attributes.get("DW_AT_high_pc"):
        yield base, high.value + (0 if high.form.startswith("DW_FORM_addr") else base)
    elif ranges := attributes.get("DW_AT_ranges"):
        for entry in unit.dwarfinfo.range_lists().get_range_list_at_offset(ranges.value, unit):
            if isinstance(entry, BaseAddressEntry):
                base = entry.base_address
            else:
                start = 0 if entry.is_absolute else base
                yield start + entry.begin_offset, start + entry.end_offset


def _files(program: Any) -> list[str]:
    # Before DWARF 5, both lists count from 1.
    padding = [""] * (program["version"] < 5)
    folders = [*padding, *(name.decode(errors="replace") for name in program["include_directory"])]
    return padding + [
        str(PurePosixPath(folders[entry.dir_index], entry.name.decode(errors="replace")))
        for entry in program["file_entry"]
    ]


def _lines(program: Any) -> dict[int, Line | None]:
    """From each address on, in order. None where the code has no line, or ends."""
    files = _files(program)
    rows = [entry.state for entry in program.get_entries() if entry.state]
    rows.sort(key=lambda row: (row.address, not row.end_sequence))
    return {
        row.address: Line(files[row.file], row.line) if row.line and not row.end_sequence else None
        for row in rows
    }


class SourceLines:
    """Only the compilation units that are asked about are decoded."""

    def __init__(self, path: Path) -> None:
        self._spans: list[tuple[int, int, Any]] = []
        self._tables: dict[Any, tuple[list[int], dict[int, Line | None]]] = {}
        self._decoded = 0
        with path.open("rb") as file:
            elf = ELFFile(file)
            sizes = {s.name: s.data_size for s in elf.iter_sections() if ".debug_" in s.name}
            if ".debug_line" in sizes and sum(sizes.values()) <= MOST_DEBUG_BYTES:
                units = elf.get_dwarf_info(False, follow_links=False).iter_CUs()
                # The linker moves the code that it drops to address 0.
                self._spans = [(*span, unit) for unit in units for span in _spans(unit) if span[0]]

    def at(self, address: int) -> Line | None:
        unit = next((unit for start, end, unit in self._spans if start <= address < end), None)
        if unit is None:
            return None
        if unit not in self._tables:
            program = unit.dwarfinfo.line_program_for_CU(unit)
            if program is None or self._decoded + program["unit_length"] > MOST_DECODED_BYTES:
                return None
            self._decoded += program["unit_length"]
            lines = _lines(program)
            self._tables[unit] = list(lines), lines
        starts, lines = self._tables[unit]
        return lines[starts[row - 1]] if (row := bisect_right(starts, address)) else None
