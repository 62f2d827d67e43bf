"""`phasepoint window`: the slices that selection and scoring cover, found from markers alone."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from phasepoint.formats.markers import BEGIN, END, INTERVAL, read_markers, slices_by_marker
from phasepoint.formats.window import Window, write_window
from phasepoint.support.errors import InputError

RECURRING_CALLS = 10
WARM_UP_SHARE = 0.05


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markers", type=Path, required=True, metavar="markers.txt")
    parser.add_argument("--all", action="store_true", help="cover start-up and exit too")
    parser.add_argument("--begin", metavar="MARKER[#CALL]", help="start after this (first) call")
    parser.add_argument("--end", metavar="MARKER[#CALL]", help="stop at this (last) call")
    parser.add_argument("--nvtx", metavar="RANGE", help="the run had to pass this NVTX range")
    parser.add_argument("--output", type=Path, required=True, metavar="window.json")


def main_loop(markers: Sequence[str]) -> Window:
    """From after the first, cold pass over the recurring markers to the last of their calls."""
    recurring = [
        calls for calls in slices_by_marker(markers).values() if len(calls) >= RECURRING_CALLS
    ]
    # A simulator's intervals have no cold launches to skip.
    if not recurring or markers[0] == INTERVAL:
        return Window(0, len(markers) - 1)
    firsts = [calls[0] for calls in recurring]
    horizon = min(firsts) + WARM_UP_SHARE * len(markers)
    warm = max(first for first in firsts if first <= horizon) + 1
    return Window(warm, max(calls[-1] for calls in recurring))


def _find(calls: dict[str, list[int]], wanted: str, default_index: int) -> int:
    name, _, count = (wanted, "", "") if wanted in calls else wanted.rpartition("#")
    if name not in calls or not (count.isdecimal() or not count):
        raise InputError(f"window: the run has no marker {wanted}. markers.txt lists its markers.")
    if count and not 1 <= int(count) <= len(calls[name]):
        raise InputError(f"window: {name} has calls 1 to {len(calls[name])}, so no call {count}.")
    return calls[name][int(count) - 1 if count else default_index]


def find_window(markers: Sequence[str], begin: str | None, end: str | None) -> Window:
    calls = slices_by_marker(markers)
    begin = begin or (BEGIN if BEGIN in calls else None)
    end = end or (END if END in calls else None)
    loop = main_loop(markers)
    window = Window(
        _find(calls, begin, 0) + 1 if begin else loop.first_slice,
        _find(calls, end, -1) if end else loop.last_slice,
    )
    if window.last_slice < window.first_slice:
        raise InputError(
            f"window: it would begin at slice {window.first_slice} and end at slice "
            f"{window.last_slice}. Its end must come after its beginning."
        )
    return window


def run(args: argparse.Namespace) -> None:
    markers = read_markers(args.markers)
    if args.nvtx and BEGIN not in markers:
        raise InputError(
            f"window: the program opened no NVTX range named {args.nvtx!r}. The name must be the "
            "range's whole text, in the same letter case and without its domain."
        )
    window = Window(0, len(markers) - 1) if args.all else find_window(markers, args.begin, args.end)
    write_window(args.output, window)
