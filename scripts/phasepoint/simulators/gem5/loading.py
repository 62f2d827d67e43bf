"""Where gem5's syscall emulation puts a program: at its link address, even if that is 0."""

import shutil
import struct
from pathlib import Path

from phasepoint.formats.workload import read_workload
from phasepoint.support.errors import InputError

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_LOAD = 1


def profiled_program(regions: Path) -> Path | None:
    """If the regions lie among the results of `phasepoint run`."""
    if not (path := regions.with_name("workload.json")).is_file():
        return None
    workload = read_workload(path)
    word = workload.command[0]
    found = shutil.which(Path(workload.directory or "", word) if "/" in word else word)
    return Path(found) if found else None


def link_address(program: Path) -> int | None:
    """None for a script."""
    with program.open("rb") as file:
        header = file.read(64)
        if not header.startswith(_ELF64_LITTLE_ENDIAN):
            return None
        try:
            table, size, count = struct.unpack_from("<Q14xHH", header, 32)
            file.seek(table)
            segments = [struct.unpack_from("<I4xQQ", file.read(size)) for _ in range(count)]
            return int(min(at - offset for kind, offset, at in segments if kind == _PT_LOAD))
        except (struct.error, ValueError):
            raise InputError(f"{program}: is cut short, or not an executable.") from None
