"""What selection looks at: the vectors, markers and pilot runs of one window, checked together."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phasepoint.core.errors import InputError, warn
from phasepoint.core.markers import EXIT, read_markers
from phasepoint.core.metrics import read_whole_run, slice_values
from phasepoint.core.streams import Stream
from phasepoint.core.vectors import read_streams
from phasepoint.core.window import Window, read_window


def is_gpu(stream: Stream) -> bool:
    return stream.name.lower().startswith("gpu")


def _rows(stream: Stream, rows: slice) -> Stream:
    """The stream's `rows`, sharing its memory."""
    counts = stream.counts
    starts = counts.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    parts = (counts.data[entries], counts.indices[entries], starts - starts[0])
    return Stream(stream.name, csr_array(parts, shape=(len(starts) - 1, counts.shape[1])))


@dataclass(frozen=True)
class Profile:
    run_streams: Sequence[Stream]
    """Like `run_markers` and `host_only`, these cover the whole run."""
    run_markers: Sequence[str] | None
    host_only: NDArray[np.bool_]
    """Which slices are known to launch no kernel."""
    window: Window
    metric: str | None = None
    pilots: NDArray[np.float64] | None = None
    """A row for each pilot run and a column for each slice of the window."""

    @cached_property
    def streams(self) -> list[Stream]:
        return [_rows(stream, self.window.rows) for stream in self.run_streams]

    @cached_property
    def instructions(self) -> NDArray[np.float64]:
        """A row for each stream and a column for each slice of the window."""
        return np.array([stream.instructions() for stream in self.streams])

    @cached_property
    def marker_ids(self) -> NDArray[np.int64]:
        """A number for the marker that ends each slice of the window; all 0 without markers."""
        if self.run_markers is None:
            return np.zeros(len(self.window), dtype=np.int64)
        ids: dict[str, int] = {}
        return np.array([ids.setdefault(m, len(ids)) for m in self.run_markers[self.window.rows]])

    def without_pilot(self) -> "Profile":
        return replace(self, pilots=None)

    def with_streams(self, streams: Sequence[Stream]) -> "Profile":
        return replace(self, run_streams=streams)


def add_profile_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vectors",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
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
        "--metric", metavar="COLUMN", help="what the regions are for, and the pilot's column"
    )


def _read_all_streams(paths: Sequence[Path]) -> list[Stream]:
    sources = [(path, stream) for path in paths for stream in read_streams(path)]
    first_path, first = sources[0]
    for path, stream in sources:
        if stream.slices != first.slices:
            raise InputError(
                f"{path}: stream {stream.name} has {stream.slices} slices, but stream "
                f"{first.name} of {first_path} has {first.slices}, so slice "
                f"{min(stream.slices, first.slices)} has no partner. "
                "All streams must come from one run, cut at the same markers."
            )
    return [stream for _, stream in sources]


def _named_streams(streams: Sequence[Stream], names: Sequence[str]) -> list[Stream]:
    known = [stream.name for stream in streams]
    for name in names:
        if name not in known:
            raise InputError(f"--stream {name}: the vectors hold only {', '.join(known)}.")
    return [stream for stream in streams if stream.name in names]


def _read_run_markers(path: Path, slices: int) -> list[str]:
    markers = read_markers(path)
    if len(markers) != slices:
        raise InputError(
            f"{path}: has {len(markers)} markers, but the vectors have {slices} slices, so slice "
            f"{min(len(markers), slices)} has no partner. Both must come from one run."
        )
    return markers


def _host_only(streams: Sequence[Stream], markers: Sequence[str] | None) -> NDArray[np.bool_]:
    devices = [stream for stream in streams if is_gpu(stream)] or streams
    idle: NDArray[np.bool_] = np.sum([stream.instructions() for stream in devices], axis=0) == 0
    if markers is not None and markers[-1] == EXIT:
        idle[-1] = True
    return idle


def _read_pilot(path: Path, profile: Profile) -> NDArray[np.float64]:
    if profile.metric is None:
        raise InputError("--pilot needs --metric, the column to read, such as wall_ns or gpu_ns.")
    table = read_whole_run(path, profile.metric)
    slices = len(profile.host_only)
    if table.index.max() >= slices:
        raise InputError(
            f"{path}: goes up to slice {table.index.max()}, but the vectors end at slice "
            f"{slices - 1}. The pilot must be of the same program and input, numbered from 0."
        )
    rows = profile.window.rows
    values = slice_values(
        path, table, profile.metric, np.arange(slices)[rows], profile.host_only[rows]
    )
    if not values.any():
        raise InputError(f"{path}: {profile.metric} is 0 in every slice. Choose another --metric.")
    return values


def _report_empty_slices(profile: Profile) -> None:
    empty = np.flatnonzero(profile.instructions.sum(axis=0) == 0) + profile.window.first_slice
    if len(empty) == len(profile.window):
        raise InputError("the profile is empty: no slice to select from has any instructions.")
    if len(empty):
        listed = ", ".join(map(str, empty[:5])) + (", ..." if len(empty) > 5 else "")
        noun = "slices" if len(empty) > 1 else "slice"
        warn(f"left out {len(empty)} empty {noun}, with no instructions: {listed}")


def load_profile(args: argparse.Namespace) -> Profile:
    streams = _read_all_streams(args.vectors)
    slices = streams[0].slices
    markers = _read_run_markers(args.markers, slices) if args.markers else None
    window = read_window(args.window) if args.window else Window(0, slices - 1)
    if args.window and not 0 <= window.first_slice <= window.last_slice < slices:
        raise InputError(
            f"{args.window}: covers slices {window.first_slice} to {window.last_slice}, "
            f"but the vectors have slices 0 to {slices - 1}."
        )
    used = _named_streams(streams, args.stream) if args.stream else streams
    profile = Profile(used, markers, _host_only(streams, markers), window, args.metric)
    if args.pilot:
        profile = replace(profile, pilots=np.array([_read_pilot(p, profile) for p in args.pilot]))
    _report_empty_slices(profile)
    return profile
