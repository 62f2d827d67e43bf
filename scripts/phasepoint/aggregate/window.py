"""`phasepoint window`: the slices that selection and scoring cover.

The markers suggest where start-up ends and shut-down begins. The profile's instructions then say
whether what lies beyond is small enough to be that, and not part of the work.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.aggregate.start_up import after_known_tuner, after_timed_trials
from phasepoint.formats.blocks import ProfileNotes, read_blocks, read_timed_notes
from phasepoint.formats.differences import START_UP as DIFFERING_START_UP
from phasepoint.formats.long_tables import read_long_table
from phasepoint.formats.markers import BEGIN, END, EXIT, INTERVAL, numbered, read_markers
from phasepoint.formats.slices import columns_beside
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.window import Window, write_window
from phasepoint.support.errors import InputError

Ints = NDArray[np.int64]
Work = Mapping[str, NDArray[np.float64]]
"""By stream: each slice's instructions. HOST_SECONDS or CPU_TIME may stand in for the CPU's."""
HOST_SECONDS, CPU_TIME = "host seconds", "CPU time"

RECURRING_CALLS = 10
FIRST_PASS_SHARE = 0.05
_DYNAMIC_LOADER = r"(?:^|/)ld(?:-[^/]*|64)\.so[.\d]*$"


@dataclass(frozen=True)
class Allowance:
    """The most that may be left out at one end of the run."""

    share: float
    """Of each stream's instructions."""
    host_instructions: float
    """More for a GPU program, whose host imports, reads and writes while the device waits."""
    host_ns: float
    """The same, where the host's CPU time was sampled."""
    host_seconds: float
    """The same, where the host was not profiled."""

    def covers(self, work: Work, rows: slice) -> bool:
        # Unless the device does far more than that, the host's part may be the work.
        most = 0.1 * work["gpu"].sum() if "gpu" in work else 0
        more = {
            "cpu": min(self.host_instructions, most),
            CPU_TIME: min(self.host_ns, most),
            HOST_SECONDS: self.host_seconds,
        }
        return all(
            counts[rows].sum() <= self.share * counts.sum() + more.get(name, 0)
            for name, counts in work.items()
        )


START_UP = Allowance(share=0.03, host_instructions=1e10, host_ns=2e10, host_seconds=60)
SHUT_DOWN = Allowance(share=0.003, host_instructions=2e8, host_ns=3e9, host_seconds=5)


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markers", type=Path, required=True, metavar="markers.txt")
    parser.add_argument(
        "--vectors",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="tell start-up and shut-down from the work; without them, both are covered",
    )
    parser.add_argument("--blocks", type=Path, metavar="FILE", help="names the loader's code")
    parser.add_argument("--notes", type=Path, metavar="profile.json", help="times a GPU's host")
    parser.add_argument(
        "--runs",
        type=Path,
        nargs="*",
        action="extend",
        default=[],
        metavar="RUN.csv",
        help="from `phasepoint match`; begin after a start-up that differs from the profile",
    )
    parser.add_argument("--all", action="store_true", help="cover start-up and exit too")
    parser.add_argument("--begin", metavar="MARKER[#CALL]", help="start after this (first) call")
    parser.add_argument("--end", metavar="MARKER[#CALL]", help="stop at this (last) call")
    parser.add_argument("--nvtx", metavar="RANGE", help="the run had to pass this NVTX range")
    parser.add_argument("--output", type=Path, required=True, metavar="window.json")


def program_work(
    streams: Sequence[Stream], blocks: pd.DataFrame | None, notes: ProfileNotes | None = None
) -> Work:
    """Each stream's instructions, less those of the dynamic loader."""
    work = {stream.name: stream.instructions() for stream in streams}
    if blocks is not None:
        loader = blocks[blocks["module"].str.contains(_DYNAMIC_LOADER)]
        for stream in streams:
            columns = loader["column"][loader["stream"] == stream.name].to_numpy()
            if len(columns):
                work[stream.name] -= stream.counts[:, columns].sum(axis=1)
    if notes and notes.cpu_unit == CPU_TIME and "cpu" in work:
        work[CPU_TIME] = work.pop("cpu")
    if notes and len(notes.marker_ns) and work.keys() == {"gpu"}:
        # With no CPU profiler, the host ran at its own speed.
        work[HOST_SECONDS] = np.diff(notes.marker_ns, prepend=0) / 1e9
    return work


def default_window(markers: Sequence[str], work: Work, graphs: Ints | None = None) -> Window:
    """The run without its start-up and shut-down, at each end where they can be told."""
    last = len(markers) - 1
    _, (numbers,) = numbered(markers)
    if graphs is not None:
        # A graph is made after its kernels' first launches, and its own first launch is cold too.
        numbers = pd.factorize(numbers * (int(graphs.max()) + 1) + graphs)[0]
    recurring = np.bincount(numbers) >= RECURRING_CALLS
    # A simulator's intervals have no cold launches to skip.
    if not work or not recurring.any() or markers[0] == INTERVAL:
        return Window(0, last)
    # Markers are numbered in the order of their first calls.
    firsts = np.searchsorted(np.maximum.accumulate(numbers), np.flatnonzero(recurring))
    horizon = firsts[0] + FIRST_PASS_SHARE * len(markers)
    # After the loop's first, cold pass; or at the loop; or after the first marker.
    starts = (int(firsts[firsts <= horizon][-1]) + 1, int(firsts[0]), 1)
    # At the last marker that recurs, or before the slice that the program's exit ends.
    ends = (last - int(np.argmax(recurring[numbers[::-1]])), last - (markers[last] == EXIT))
    return Window(
        max((at for at in starts if START_UP.covers(work, slice(at))), default=0),
        min(
            (at for at in ends if SHUT_DOWN.covers(work, slice(at + 1, None))),
            default=last,
        ),
    )


def _find(markers: Sequence[str], wanted: str, default_index: int) -> int:
    name, _, count = (wanted, "", "") if wanted in markers else wanted.rpartition("#")
    calls = [number for number, marker in enumerate(markers) if marker == name]
    if not calls or not (count.isdecimal() or not count):
        raise InputError(f"window: the run has no marker {wanted}. markers.txt lists its markers.")
    if count and not 1 <= int(count) <= len(calls):
        raise InputError(f"window: {name} has calls 1 to {len(calls)}, so no call {count}.")
    return calls[int(count) - 1 if count else default_index]


def _settled(run: Path) -> int:
    """The first slice after a start-up in which the run differs from the profile, or 0."""
    if (columns := read_long_table(run, DIFFERING_START_UP.__eq__)) is None:
        raise InputError(f"{run}: is not a table as `phasepoint match` writes it. Match it again.")
    return int(np.sum(columns.get(DIFFERING_START_UP, 0)))


def find_window(
    markers: Sequence[str],
    work: Work,
    begin: str | None,
    end: str | None,
    settled: int = 0,
    graphs: Ints | None = None,
) -> Window:
    begin = begin or (BEGIN if BEGIN in markers else None)
    end = end or (END if END in markers else None)
    last = _find(markers, end, -1) if end else len(markers) - 1
    if begin:
        first = _find(markers, begin, 0) + 1
    else:
        names, (numbers,) = numbered(markers[: last + 1])
        first = max(settled * (settled <= last), after_known_tuner(names, numbers))
    if last < first:
        raise InputError(
            f"window: it would begin at slice {first} and end at slice {last}. "
            "Its end must come after its beginning."
        )
    # An edge that the user left open is judged by the work on the user's side of the other edge.
    rows = slice(first, last + 1)
    inner = default_window(
        markers[rows],
        {name: counts[rows] for name, counts in work.items()},
        None if graphs is None else graphs[rows],
    )
    return Window(
        first if begin else first + inner.first_slice, last if end else first + inner.last_slice
    )


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers)
    if args.nvtx and BEGIN not in markers:
        raise InputError(
            f"window: the program opened no NVTX range named {args.nvtx!r}. The name must be the "
            "range's whole text, in the same letter case and without its domain."
        )
    if args.all:
        write_window(args.output, Window(0, len(markers) - 1))
        return
    streams = [stream for path in args.vectors for stream in read_streams(path)]
    if any(stream.slices != len(markers) for stream in streams):
        raise InputError(
            f"{args.markers}: is of another run than the vectors; their slices differ."
        )
    blocks = read_blocks(args.blocks) if args.blocks else None
    work = program_work(streams, blocks, read_timed_notes(args.notes) if args.notes else None)
    settled = max(map(_settled, args.runs), default=0)
    columns = columns_beside(args.markers, len(markers), "stopwatch", "graph")
    if "stopwatch" in columns:
        settled = max(settled, after_timed_trials(numbered(markers)[1][0], columns["stopwatch"]))
    write_window(
        args.output, find_window(markers, work, args.begin, args.end, settled, columns.get("graph"))
    )
