"""Everything that a workload's report shows, read from the other stages' files."""

import argparse
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.estimate.stalls import without_stalls
from phasepoint.formats.blocks import ProfileNotes, read_blocks, read_timed_notes
from phasepoint.formats.differences import START_UP, SURPLUS
from phasepoint.formats.estimates import read_estimates
from phasepoint.formats.long_tables import Columns, read_long_table
from phasepoint.formats.machine_summary import read_machine_summary
from phasepoint.formats.markers import read_markers
from phasepoint.formats.regions import Region, read_regions
from phasepoint.formats.runs import Run, read_run
from phasepoint.formats.selection import read_warnings
from phasepoint.formats.slices import COPY_COLUMNS, Counted, columns_beside
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.formats.window import Window, read_window
from phasepoint.formats.workload import Workload, read_workload
from phasepoint.simulators.measurements import read_file, with_differences
from phasepoint.support.errors import InputError


def add_result_arguments(parser: argparse.ArgumentParser) -> None:
    def files(flag: str, **details: Any) -> None:
        parser.add_argument(flag, type=Path, nargs="*", action="extend", default=[], **details)

    files("--vectors", help="as given to `select`")
    files("--regions", required=True, help="a file for each metric; figures show the first")
    files("--estimates", help="from `extrapolate` or, with more to show, from `score`")
    files("--measurements", help="the scoring runs, with a row for each slice")
    files("--timings", help="folders from `phasepoint time`")
    for flag, meaning in (
        ("--phases", "from `select`; shows the slices that it left out"),
        ("--markers", "markers.txt"),
        ("--window", "window.json"),
        ("--blocks", "blocks.csv.gz, which names the functions"),
        ("--notes", "profile.json"),
        ("--profile", "the folder from `phasepoint profile`"),
        ("--workload", "workload.json"),
        ("--machine", "results/machine/summary.json"),
    ):
        parser.add_argument(flag, type=Path, help=meaning)


@dataclass(frozen=True)
class Results:
    streams: list[Stream]
    window: Window
    selections: list[list[Region]]
    selection_warnings: list[list[str]]
    """For each selection."""
    estimates: list[dict[str, Any]]
    times: dict[str, NDArray[np.float64]]
    """By metric: each slice's mean over the scoring runs."""
    steady_times: dict[str, NDArray[np.float64]]
    """The same without the machine's stalls."""
    outside: dict[str, tuple[float, float]]
    """By metric: the scoring runs' mean before the window, and after it."""
    settled: int
    """The first slice after a start-up in which a scoring run differs from the profile, or 0."""
    phases: NDArray[np.int64] | None
    """For each slice of the window, the region that stands for it."""
    markers: list[str] | None
    device: Columns
    """How each slice's GPU vector came about, and its copies, if the profile says."""
    blocks: pd.DataFrame | None
    notes: ProfileNotes | None
    profile: Run | None
    timings: list[Run]
    workload: Workload | None
    machine: list[tuple[str, str]]

    @property
    def slices(self) -> int:
        return self.streams[0].slices

    @property
    def regions(self) -> list[Region]:
        return self.selections[0]

    @cached_property
    def instructions(self) -> NDArray[np.float64]:
        return np.asarray(np.sum([stream.instructions() for stream in self.streams], axis=0))

    @cached_property
    def work(self) -> dict[str, NDArray[np.float64]]:
        """By stream: each slice's total, without what only stands in for an uncounted kernel."""
        work = {stream.name: stream.instructions() for stream in self.streams}
        if "counted" in self.device:
            work["gpu"][self.device["counted"] == Counted.NOT] = 0
        return work

    @property
    def size_metric(self) -> str | None:
        """What the figures measure slices in; None for instructions."""
        return next((metric for metric in ("wall_ns", "gpu_ns") if metric in self.times), None)

    @property
    def sizes(self) -> NDArray[np.float64]:
        return self.steady_times[self.size_metric] if self.size_metric else self.instructions

    def regions_for(self, metric: str) -> list[Region]:
        return next((s for s in self.selections if s[0].metric == metric), self.regions)


def _read_run(path: Path, metric: str, slices: int) -> pd.DataFrame:
    found = read_file(path, [metric], only=True)
    table = with_differences(found, metric)
    if table.index.name == "region" or len(table) != slices:
        raise InputError(
            f"{path}: has {len(table)} rows, but --measurements needs one for each of the "
            f"{slices} slices. For measurements of regions, give their --estimates."
        )
    return table


def _read_times(
    paths: list[Path], metrics: list[str], slices: int, window: Window
) -> dict[str, Any]:
    """The fields of `Results` that come from the scoring runs."""
    found: dict[str, Any] = {"times": {}, "steady_times": {}, "outside": {}, "settled": 0}
    for metric in metrics if paths else ():
        runs, outside = np.empty((len(paths), slices)), np.zeros(2)
        for row, path in zip(runs, paths, strict=True):
            table = _read_run(path, metric, slices)
            row[:] = table[metric]
            own = row + np.asarray(table.get(SURPLUS + metric, 0))
            outside += own[: window.first_slice].sum(), own[window.last_slice + 1 :].sum()
            found["settled"] = max(found["settled"], int(np.sum(table.get(START_UP, 0))))
        found["times"][metric] = runs.mean(axis=0)
        found["steady_times"][metric] = without_stalls(runs, metric).runs.mean(axis=0)
        found["outside"][metric] = tuple((outside / len(paths)).tolist())
    return found


def _read_phases(path: Path) -> NDArray[np.int64]:
    if "region" not in (columns := read_long_table(path, "region".__eq__) or {}):
        raise InputError(f"{path}: is not a file of phases, as `phasepoint select` writes it.")
    return columns["region"]


def read_results(args: argparse.Namespace) -> Results:
    if not args.vectors or not args.regions:
        raise InputError("Give --regions, and the --vectors or --launches that they are from.")
    streams = [stream for path in args.vectors for stream in read_streams(path)]
    slices = streams[0].slices
    markers = read_markers(args.markers) if args.markers else None
    window = read_window(args.window) if args.window else Window(0, slices - 1)
    lengths = {stream.slices for stream in streams} | ({len(markers)} if markers else set())
    if lengths != {slices} or window.last_slice >= slices:
        raise InputError("The vectors, markers and window do not have the same number of slices.")
    selections = [read_regions(path) for path in args.regions]
    for path, regions in zip(args.regions, selections, strict=True):
        if not all(
            window.first_slice <= r.first_slice and r.last_slice <= window.last_slice
            for r in regions
        ):
            raise InputError(
                f"{path}: has regions outside slices {window.first_slice} to {window.last_slice}. "
                "Give the vectors and window that they were selected from."
            )
    phases = _read_phases(args.phases) if args.phases else None
    if phases is not None and len(phases) != len(window):
        raise InputError(f"{args.phases}: is of another window. Give the one that `select` had.")
    estimates = [estimate for path in args.estimates for estimate in read_estimates(path)]
    scored = [estimate["metric"] for estimate in estimates if "measured" in estimate]
    has_gpu = any(stream.name == "gpu" for stream in streams)
    return Results(
        streams=streams,
        window=window,
        selections=selections,
        selection_warnings=[read_warnings(p.with_name("selection.json")) for p in args.regions],
        estimates=estimates,
        **_read_times(args.measurements, scored, slices, window),
        phases=phases,
        markers=markers,
        device=columns_beside(args.markers, slices, "counted", *COPY_COLUMNS) if has_gpu else {},
        blocks=read_blocks(args.blocks) if args.blocks else None,
        notes=read_timed_notes(args.notes) if args.notes else None,
        profile=read_run(args.profile) if args.profile else None,
        timings=[read_run(folder) for folder in args.timings],
        workload=read_workload(args.workload) if args.workload else None,
        machine=read_machine_summary(args.machine) if args.machine else [],
    )
