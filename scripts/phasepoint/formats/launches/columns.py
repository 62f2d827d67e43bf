"""What the columns of a table of launches mean: Nsight Systems', rocprof's or a plain one's."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phasepoint.support.errors import InputError

LINES_ABOVE_HEADER = 200
NANOSECONDS = {"": 1, "ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}

_UNIT = r"(?P<unit>[num]?s)(?:ec)?"
# Names are compared in lower case, without blanks or punctuation. The first that is there counts.
_ROLES = {
    "kernel": ("kernel", "kernelname", "name"),
    "time": (rf"gpu(?:time)?{_UNIT}", rf"kerneldur{_UNIT}", rf"duration{_UNIT}"),
    "start": (rf"kernelstart{_UNIT}", rf"(?:start|begin){_UNIT}", "starttimestamp"),
    "end": (rf"end{_UNIT}", "endtimestamp"),
    "call": ("slice", "dispatchid", "index", "corrid", "correlationid", rf"apistart{_UNIT}"),
    "gpu": ("device", "devid", "deviceid", "gpuid", "agentid"),
    "process": ("pid", "processid"),
    "slice": ("slice",),
    "not launches": ("instances", "calls", "count", "countername"),
}
_THREADS = (
    # AMD's grids are in threads, and NVIDIA's in blocks.
    ("gridsizex", "gridsizey", "gridsizez"),
    ("gridsize",),
    ("grd",),
    ("grdx", "grdy", "grdz", "blkx", "blky", "blkz"),
    ("gridxyz", "blockxyz"),
    ("blocks", "threads"),
    ("blocks",),
)
_SOURCES = {
    "Nsight Systems' CSV export": ("corrid", "gridxyz"),
    "rocprof's kernel trace": ("beginns", "starttimestamp"),
}


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: Sequence[str]
    places: dict[str, int]
    """Of the column in each role."""
    units: dict[str, float]
    """For each role, the nanoseconds in one of its column's units."""
    threads: Sequence[int]
    """The columns whose product is a launch's threads."""
    source: str | None
    """None for a plain table."""

    @property
    def has_times(self) -> bool:
        return "time" in self.places or self.places.keys() >= {"start", "end"}


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("μ", "u"))


def _header(line: int, separator: str, names: list[str]) -> Header:
    keys = list(map(_key, names))
    places, units = {}, {}
    for role, patterns in _ROLES.items():
        matches = (re.fullmatch(pattern, key) for pattern in patterns for key in keys)
        if match := next(filter(None, matches), None):
            places[role] = keys.index(match.string)
            units[role] = NANOSECONDS[match.groupdict().get("unit", "")]
    threads = next((parts for parts in _THREADS if set(parts) <= set(keys)), ())
    source = next((tool for tool, own in _SOURCES.items() if set(own) & set(keys)), None)
    return Header(line, separator, names, places, units, list(map(keys.index, threads)), source)


def likeliest_header(head: Sequence[str]) -> Header | None:
    """Among a file's first lines. `nsys stats` prints its progress above the header."""
    headers = [
        _header(number, separator, row)
        for number, line in enumerate(head[:LINES_ABOVE_HEADER], 1)
        for separator in ",\t;|"
        if line.strip() and (separator in line or separator == ",")
        for row in csv.reader([line.strip("\r\n")[:100_000]], delimiter=separator)
    ]
    return max(
        headers, key=lambda header: (len(header.places), len(header.names) > 1), default=None
    )


def find_header(path: Path, head: Sequence[str]) -> Header:
    if not (header := likeliest_header(head)):
        raise InputError(f"{path}: is empty. Expected a trace of kernel launches.")
    found = ", ".join(name.strip() for name in header.names)
    if not found.isprintable() or "\ufffd" in found:
        raise InputError(f"{path}: is neither UTF-8 text nor SQLite. Save it as CSV (UTF-8).")
    if "not launches" in header.places:
        raise InputError(
            f"{path}: has a column {header.names[header.places['not launches']]}, so its rows are "
            "totals or counters, not launches. Give `nsys stats --report cuda_gpu_trace`, "
            "rocprofv3's kernel_trace.csv or rocprof's results.csv."
        )
    if "kernel" not in header.places or not header.has_times:
        lacking = "gpu_ns" if "kernel" in header.places else "kernel"
        raise InputError(
            f"{path}: has no column {lacking}. Line {header.line} has: {found[:300]}. A table of "
            "launches needs a header row with kernel and gpu_ns, and commas or tabs between cells."
        )
    keys = list(map(_key, header.names))
    if twice := [place for place in header.places.values() if keys.count(keys[place]) > 1]:
        name = header.names[twice[0]].strip()
        raise InputError(f"{path}, line {header.line}: two columns are named {name}. Rename one.")
    return header
