"""`phasepoint aggregate`: a profile's traces in; one joint vector for each slice out."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from phasepoint.aggregate.columns import cpu_columns, stable_ids
from phasepoint.aggregate.counts import read_counts
from phasepoint.aggregate.device import gpu_stream, graph_places, other_work
from phasepoint.aggregate.graphs import with_open_graphs
from phasepoint.aggregate.imports import find_files, import_markers, import_streams, unknown_blocks
from phasepoint.aggregate.placement import (
    Placed,
    place_at_intervals,
    place_at_markers,
    share_left_out,
    working_threads,
)
from phasepoint.aggregate.sampled import sampled_stream
from phasepoint.aggregate.timeline import build_timeline
from phasepoint.backends.native.places import working_threads as sampled_threads
from phasepoint.formats.blocks import ProfileNotes, write_blocks, write_notes
from phasepoint.formats.imported import FOLDER, Imported, read_imported
from phasepoint.formats.long_tables import Columns
from phasepoint.formats.markers import EXIT, INTERVAL, write_markers
from phasepoint.formats.runs import read_run
from phasepoint.formats.samples import read_samples
from phasepoint.formats.slices import write_slices
from phasepoint.formats.stamps import read_processes
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.formats.vectors import write_bb
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_files

Profile = tuple[Sequence[Stream], Sequence[pd.DataFrame], list[str], ProfileNotes, Columns]
"""The streams, the blocks of each, the markers, the notes, and more about each slice."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", type=Path, required=True, help="from `phasepoint profile`")
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        help="a folder; gets vectors.npz, vectors.bb.gz, markers.txt, slices.parquet, "
        "blocks.csv.gz and profile.json",
    )


def _executions(part: Placed, slices: int) -> csr_array:
    # With 64-bit numbers, scipy would keep them so, and the vectors would take a third more.
    places = part.slices.astype(np.int32)[part.counts.slice], part.counts.block.view(np.int32)
    return csr_array((part.counts.executions, places), shape=(slices, len(part.counts.blocks)))


def _cpu_stream(
    parts: Sequence[Placed], slices: int, keep_spinning: bool
) -> tuple[Stream, pd.DataFrame]:
    blocks = pd.concat([p.counts.blocks.assign(rank=p.rank) for p in parts], ignore_index=True)
    each = [_executions(part, slices) for part in parts]
    executions = each[0] if len(each) == 1 else hstack(each, format="csr")
    table, sizes = cpu_columns(blocks, keep_spinning)
    return _named("cpu", executions @ sizes, table)


def _named(name: str, counts: csr_array, table: pd.DataFrame) -> tuple[Stream, pd.DataFrame]:
    counts.sort_indices()
    table.insert(0, "id", stable_ids(name, table))
    table.insert(0, "column", table.index)
    table.insert(0, "stream", name)
    return Stream(name, counts), table


def from_traces(profile: Path, interval: int | None) -> Profile:
    traces = {
        name: [read_counts(path) for path in sorted(profile.glob(f"*.{name}"))]
        for name in ("cpu", "gpu")
    }
    samples = read_samples(profile)
    if not samples and not any(traces.values()):
        raise InputError(f"{profile}: holds no counts. No profiler was attached to the run.")
    marker_ns, is_traced = np.zeros(0, np.int64), False
    if interval:
        placed = {"cpu": [place_at_intervals(traces["cpu"])]}
        markers = [INTERVAL] * (len(placed["cpu"][0].slices) - 1) + [EXIT]
    else:
        processes = read_processes(profile)
        # NVBit, and CUPTI in release 0.1.0, count a graph as a whole.
        if is_traced := any(len(process.work) for process in processes):
            processes = [with_open_graphs(process, str(profile)) for process in processes]
        timeline = build_timeline(processes, str(profile))
        markers = timeline.markers
        marker_ns = timeline.stamps["wall_ns"][1:] - timeline.stamps["wall_ns"][0]
        launches = any(len(process.launches) for process in processes)
        placed = {
            name: place_at_markers(name, traces[name], processes, timeline)
            for name, expected in (("cpu", bool(traces["cpu"])), ("gpu", launches))
            if expected
        }
    joined = []
    more: Columns = {}
    if "cpu" in placed:
        joined.append(_cpu_stream(placed["cpu"], len(markers), bool(interval)))
    if "gpu" in placed:
        vectors, table, counted = gpu_stream(placed["gpu"], timeline)
        joined.append(_named("gpu", vectors, table))
        if is_traced:
            more = {"counted": counted, **other_work(processes, timeline), **graph_places(timeline)}
    notes = ProfileNotes(
        slices=len(markers),
        interval=interval,
        ranks=len({part.rank for parts in placed.values() for part in parts}),
        share_left_out=share_left_out(traces["cpu"], placed["cpu"]) if traces["cpu"] else 0.0,
        marker_ns=marker_ns,
        threads=working_threads(traces["cpu"]),
        why_uncounted=next((path.read_text() for path in profile.glob("*.uncounted")), None),
    )
    if samples:
        vectors, pieces, left_out = sampled_stream(samples, processes, timeline)
        joined.insert(0, _named("cpu", vectors, pieces))
        notes = replace(
            notes,
            ranks=len({max(process.rank, 0) for process in processes if len(process.stamps)}),
            share_left_out=left_out,
            threads=sampled_threads(samples.taken),
            sampling=samples.means,
            samples=len(samples.taken),
        )
    streams, tables = zip(*joined, strict=True)
    return streams, tables, markers, notes, more


def _from_files(folder: Path, imported: Imported) -> Profile:
    files = find_files(folder, imported.patterns)
    streams = import_streams(files)
    markers = import_markers(files[streams[0].name], streams[0].slices)
    notes = ProfileNotes(len(markers), imported.interval, 1, 0.0, [])
    return streams, [unknown_blocks(stream) for stream in streams], markers, notes, {}


def run(args: argparse.Namespace) -> None:
    interval = read_run(args.profile).interval
    imported = read_imported(args.profile)
    streams, tables, markers, notes, more = (
        _from_files(args.profile / FOLDER, imported)
        if imported
        else from_traces(args.profile, interval)
    )
    with atomic_files(args.output) as scratch:
        write_npz(scratch("vectors.npz"), streams)
        write_bb(scratch("vectors.bb.gz"), streams)
        write_markers(scratch("markers.txt"), markers)
        write_slices(scratch("slices.parquet"), markers, np.asarray(notes.marker_ns), more)
        write_blocks(scratch("blocks.csv.gz"), pd.concat(tables))
        write_notes(scratch("profile.json"), notes)
