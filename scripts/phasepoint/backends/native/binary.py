"""A module's functions and instructions, whether or not it has been stripped."""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from iced_x86 import Decoder, Instruction
from numpy.typing import NDArray

Addresses = NDArray[np.int64]

_SYMBOL = np.dtype("<u4, u1, u1, <u2, <i8, <i8")
_FUNCTION_SYMBOL, _EXECUTABLE = 2, 1
_RELATIVE, _ABSOLUTE = 0x1B, 0x03
"""How an unwinding table may give an address in four bytes."""
_CALL = 0xE8


@dataclass(frozen=True)
class _Segment:
    address: int
    file_offset: int
    size: int


class Binary:
    """Addresses are those in the file. A marker's offset counts from `base`."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        with path.open("rb") as file:
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            elf = ELFFile(file)
            loaded = list(elf.iter_segments("PT_LOAD"))
            if elf["e_machine"] != "EM_X86_64" or not loaded:
                raise ELFError("not a program for x86-64")
            self._sections = {section.name: section.header for section in elf.iter_sections()}
        self.base: int = loaded[0]["p_vaddr"] - loaded[0]["p_offset"]
        self._code = [
            _Segment(segment["p_vaddr"], segment["p_offset"], segment["p_filesz"])
            for segment in loaded
            if segment["p_flags"] & _EXECUTABLE
        ]

    def addresses(self, file_offsets: Addresses) -> Addresses:
        found = file_offsets + self.base
        for part in self._code:
            within = file_offsets - part.file_offset
            found = np.where((within >= 0) & (within < part.size), part.address + within, found)
        return found

    def file_offset(self, address: int) -> int | None:
        inside = (part for part in self._code if 0 <= address - part.address < part.size)
        return next((part.file_offset + address - part.address for part in inside), None)

    def code(self, address: int, size: int) -> bytes:
        at = self.file_offset(address)
        return b"" if at is None else self._bytes[at : at + size]

    def instructions(self, function: int) -> list[Instruction]:
        start, end = self.functions[function].tolist()
        return list(Decoder(64, self.code(start, end - start), ip=start))

    def is_jumped_to(self, address: int) -> bool:
        """By a direct jump in its own function."""
        function = int(self.function_at(np.array([address]))[0])
        code = self.instructions(function) if function >= 0 else []
        return any(each.near_branch_target == address for each in code)

    @cached_property
    def functions(self) -> Addresses:
        """A row with the start and end of each, in order."""
        unwound = np.array(list(self._unwound()), np.int64).reshape(-1, 2)
        spans = np.vstack([unwound, self._symbols[:, :2]])
        return spans[np.unique(spans[:, 0], return_index=True)[1]]

    def function_at(self, addresses: Addresses) -> NDArray[np.int64]:
        """Rows of `functions`, or -1."""
        return _containing(self.functions, addresses)

    def names_at(self, addresses: Addresses) -> list[str]:
        """Empty where there is no symbol."""
        rows = _containing(self._symbols, addresses).tolist()
        places = (int(self._symbols[row, 2]) if row >= 0 else None for row in rows)
        return [
            "" if at is None else self._bytes[at : self._bytes.find(b"\0", at)].decode("latin-1")
            for at in places
        ]

    def callers(self, functions: list[int]) -> NDArray[np.int64]:
        """The functions with bytes that read as a direct call of one of these."""
        found = [np.empty(0, np.int64)]
        for part in self._code:
            code = np.frombuffer(self._bytes, np.uint8, part.size, part.file_offset)
            at = np.flatnonzero(code[:-4] == _CALL)
            distances = np.column_stack([code[at + byte] for byte in range(1, 5)]).view("<i4")
            targets = part.address + at + 5 + distances[:, 0]
            found.append(part.address + at[np.isin(targets, self.functions[functions, 0])])
        rows = self.function_at(np.concatenate(found))
        return np.unique(rows[rows >= 0])

    @cached_property
    def _symbols(self) -> Addresses:
        """A row with the start, the end and the place of the name of each function, in order."""
        tables = [np.empty((0, 3), np.int64)]
        for symbols, strings in ((".symtab", ".strtab"), (".dynsym", ".dynstr")):
            if (header := self._sections.get(symbols)) and strings in self._sections:
                count = header["sh_size"] // _SYMBOL.itemsize
                rows = np.frombuffer(self._bytes, _SYMBOL, count, header["sh_offset"])
                name, kind, _, section, start, size = (rows[f"f{field}"] for field in range(6))
                names = name.astype(np.int64) + self._sections[strings]["sh_offset"]
                defined = (kind & 15 == _FUNCTION_SYMBOL) & (section > 0) & (size > 0)
                tables.append(np.column_stack([start, start + size, names])[defined])
        table = np.vstack(tables)
        return table[np.unique(table[:, 0], return_index=True)[1]]

    def _unwound(self) -> Iterator[tuple[int, int]]:
        """Stripping keeps .eh_frame. pyelftools would take minutes to read a large library's."""
        if not (header := self._sections.get(".eh_frame")):
            return
        table = self._bytes[header["sh_offset"] : header["sh_offset"] + header["sh_size"]]
        encodings, at = {}, 0
        while at + 16 <= len(table):
            length, parent, start, size = struct.unpack_from("<IIiI", table, at)
            if not parent and length:
                # Its letters are followed by three small numbers and their data, R's coming last.
                letters = table[at + 9 : at + 4 + length].partition(b"\0")[0]
                data = at + 9 + len(letters) + 4
                encodings[at] = table[data + table[data]] if b"R" in letters else None
            elif (encoding := encodings.get(at + 4 - parent)) in (_RELATIVE, _ABSOLUTE):
                start += header["sh_addr"] + at + 8 if encoding == _RELATIVE else 0
                yield start, start + size
            at += 4 + length


def _containing(spans: Addresses, addresses: Addresses) -> NDArray[np.int64]:
    rows = np.searchsorted(spans[:, 0], addresses, "right") - 1
    return np.where(addresses < np.append(spans[:, 1], 0)[rows], rows, -1)


@cache
def open_binary(path: str) -> Binary | None:
    """None for code that has no such file, as when it was compiled by the run itself."""
    try:
        return Binary(Path(path)) if Path(path).is_file() else None
    except (OSError, ValueError, ELFError):
        return None
