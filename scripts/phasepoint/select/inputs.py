"""The inputs that `select` and `compare` share, checked against each other."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.markers import read_markers
from phasepoint.formats.metrics import refuse_repeats, slice_values
from phasepoint.formats.repeats import check_whole_runs
from phasepoint.formats.slices import columns_beside
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.window import Window, read_window
from phasepoint.select.profile import Profile, summarise, within
from phasepoint.select.stratified import MAX_REGION_SLICES
from phasepoint.simulators.measurements import read_whole_run
from phasepoint.support.errors import InputError, warn

DEFAULT_REGIONS = 50


def _whole_number(text: str, least: int) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(
            f"must be a whole number from {least} to {2**31 - 1}, not {text!r}"
        )
    return int(text)


def add_input_arguments(parser: argparse.ArgumentParser, needs_vectors: bool = True) -> None:
    parser.add_argument(
        "--vectors",
        type=Path,
        nargs="+",
        action="extend",
        required=needs_vectors,
        metavar="FILE",
        help="basic block vectors; each file adds its streams, with their own block ids",
    )
    parser.add_argument(
        "--stream", action="append", metavar="NAME", help="use only this stream (repeatable)"
    )
    parser.add_argument("--markers", type=Path, metavar="FILE", help="each slice's end marker")
    parser.add_argument("--window", type=Path, metavar="FILE", help="select within this window")
    parser.add_argument(
        "--pilot",
        type=Path,
        nargs="+",
        action="extend",
        metavar="RUN.csv",
        help="timing runs that selection may look at; do not score with them",
    )
    parser.add_argument(
        "--repeats",
        action="store_true",
        help="the pilots are of one design, however much they differ",
    )
    parser.add_argument(
        "--metric", metavar="COLUMN", help="what the regions are for, and the pilot's column"
    )
    parser.add_argument(
        "--regions",
        type=lambda text: _whole_number(text, 1),
        metavar="N",
        help=f"choose at most this many (default {DEFAULT_REGIONS})",
    )
    parser.add_argument(
        "--region-slices",
        type=lambda text: _whole_number(text, 1),
        default=MAX_REGION_SLICES,
        metavar="N",
        help="at most this many slices in a region (default and limit %(default)s); "
        "a region has several only if the run has more kinds of work than regions",
    )
    parser.add_argument(
        "--seed",
        type=lambda text: _whole_number(text, 0),
        default=0,
        metavar="N",
        help="the same seed gives the same regions (default 0)",
    )


def input_paths(args: argparse.Namespace) -> list[Path | None]:
    return [*(args.vectors or []), *(args.pilot or []), args.markers, args.window]


def _read_all_streams(paths: Sequence[Path]) -> list[Stream]:
    refuse_repeats(paths, "--vectors")
    sources = [(path, stream) for path in paths for stream in read_streams(path)]
    first_path, first = sources[0]
    for path, stream in sources:
        if stream.slices == 0:
            raise InputError(f"{path}: the profile is empty: it has no slices.")
        if stream.slices != first.slices:
            raise InputError(
                f"{path}: stream {stream.name} has {stream.slices} slices, but stream "
                f"{first.name} of {first_path} has {first.slices}, so slice "
                f"{min(stream.slices, first.slices)} has no partner. "
                "All streams must come from one run, cut at the same markers."
            )
    return [stream for _, stream in sources]


def _read_run_markers(path: Path, slices: int) -> list[str]:
    markers = read_markers(path)
    if len(markers) != slices:
        raise InputError(
            f"{path}: has {len(markers)} markers, but the vectors have {slices} slices, so slice "
            f"{min(len(markers), slices)} has no partner. Both must come from one run."
        )
    return markers


def _read_run_window(path: Path, slices: int) -> Window:
    window = read_window(path)
    if not 0 <= window.first_slice <= window.last_slice < slices:
        raise InputError(
            f"{path}: covers slices {window.first_slice} to {window.last_slice}, "
            f"but the vectors have slices 0 to {slices - 1}."
        )
    return window


def _read_pilot(path: Path, metric: str, profile: Profile) -> NDArray[np.float64]:
    table = read_whole_run(path, metric)
    slices = len(profile.run_host_only)
    if table.index.max() >= slices:
        raise InputError(
            f"{path}: goes up to slice {table.index.max()}, but the vectors end at slice "
            f"{slices - 1}. The pilot must be of the same program and input, numbered from 0."
        )
    # An empty slice is left out, so it needs no measurement.
    numbers = np.flatnonzero(~profile.missing) + profile.window.first_slice
    values = np.zeros(len(profile.window))
    values[~profile.missing] = slice_values(
        path, table, metric, numbers, profile.run_host_only[numbers]
    )
    if not values.any():
        raise InputError(f"{path}: {metric} is 0 in every slice. Choose another --metric.")
    return values


def _report_empty_slices(profile: Profile) -> None:
    if not len(profile.candidates):
        raise InputError("the profile is empty: no slice to select from has any instructions.")
    empty = np.flatnonzero(profile.missing) + profile.window.first_slice
    if len(empty):
        listed = ", ".join(map(str, empty[:5])) + (", ..." if len(empty) > 5 else "")
        noun = "slices" if len(empty) > 1 else "slice"
        warn(f"left out {len(empty)} empty {noun}, with no instructions: {listed}")


def load_inputs(args: argparse.Namespace, keep_vectors: bool) -> tuple[Profile, list[Stream]]:
    """The profile and, only if asked for because they can be huge, the window's vectors."""
    if args.pilot and not args.metric:
        raise InputError("--pilot needs --metric, the column to read, such as wall_ns or gpu_ns.")
    refuse_repeats(args.pilot or [], "--pilot")
    streams = _read_all_streams(args.vectors)
    known = [stream.name for stream in streams]
    names = args.stream or known
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"--stream {unknown[0]}: the vectors hold only {', '.join(known)}.")
    slices = streams[0].slices
    markers = _read_run_markers(args.markers, slices) if args.markers else None
    window = _read_run_window(args.window, slices) if args.window else Window(0, slices - 1)
    profile = replace(summarise(streams, markers, window).with_streams(names), metric=args.metric)
    if graphs := columns_beside(args.markers, slices, "graph"):
        profile = replace(profile, run_in_graph=graphs["graph"] > 0)
    streams = [within(s, window) for s in streams if keep_vectors and s.name in names]
    _report_empty_slices(profile)
    if args.pilot:
        pilots = np.array([_read_pilot(path, args.metric, profile) for path in args.pilot])
        if not args.repeats:
            check_whole_runs(args.pilot, args.metric, pilots)
        profile = replace(profile, pilots=pilots)
    return profile, streams
