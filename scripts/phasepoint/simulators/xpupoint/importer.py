"""`phasepoint import-xpupoint`: a file for each thread in; vectors, markers and timing runs out."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack, vstack

from phasepoint.formats.markers import EXIT, call_counts, write_markers, xpupoint_key
from phasepoint.formats.metrics import refuse_repeats
from phasepoint.formats.streams import Stream, write_npz
from phasepoint.formats.vectors import to_stream
from phasepoint.formats.vectors.parse import parse_vectors
from phasepoint.simulators.xpupoint.reader import read_slices
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_files, write_text
from phasepoint.support.text import natural_key, open_text

Key = tuple[str, int]
_LAST: Key = (EXIT, 1)


def register_parser(parser: argparse.ArgumentParser) -> None:
    for flag, example, meaning in (
        ("--cpu", "T.N.bb", "each CPU thread's vectors"),
        ("--timer", "gpu.onkernelperf.out", "timing runs; they become run1.csv, run2.csv, ..."),
    ):
        parser.add_argument(
            flag, type=Path, nargs="+", action="extend", default=[], metavar=example, help=meaning
        )
    parser.add_argument("--gpu", type=Path, metavar="global.bbv", help="or thread.bbv")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="FOLDER", help="for vectors.npz, markers.txt"
    )


def _describe(key: Key) -> str:
    return f"call {key[1]} of {key[0]}"


def _read_keyed(path: Path) -> tuple[list[Key], csr_array]:
    vectors = parse_vectors(path)
    keys = {row: key for row, line in vectors.notes if (key := xpupoint_key(line))}
    if len(vectors) in keys:
        raise InputError(f"{path}: is cut short at {_describe(keys[len(vectors)])}. Profile again.")
    if unnamed := [row for row in range(len(vectors)) if row not in keys]:
        raise InputError(
            f"{path}: vector {unnamed[0]} has no `# Slice ending at kernel` comment, so this is "
            "not XPU-Point's. Give other profiles straight to `phasepoint select --vectors`."
        )
    return list(keys.values()), to_stream(path.name, vectors).counts


def _positions(path: Path, keys: Sequence[Key], order: Sequence[Key], whole: bool) -> list[int]:
    """For each slice of `order`, its row in the file; one past the last if the file has none."""
    rows: dict[Key, int] = {}
    known = set(order)
    for row, key in enumerate(keys):
        if key not in known or rows.setdefault(key, row) != row:
            raise InputError(
                f"{path}: slice {row}, {_describe(key)}, has no partner of its own in the profile. "
                "All files must be of the same program and input."
            )
    for at, key in enumerate(order):
        if whole and key not in rows and key != _LAST:
            raise InputError(
                f"{path}: has no partner for slice {at}, {_describe(key)}. All files must be of "
                "the same program and input, run to its end."
            )
    return [rows.get(key, len(keys)) for key in order]


def _in_order(
    path: Path, keys: Sequence[Key], counts: csr_array, order: Sequence[Key], whole: bool
) -> csr_array:
    with_empty_row = vstack([counts, csr_array((1, counts.shape[1]))], format="csr")
    return with_empty_row[_positions(path, keys, order, whole)]


def _separate_kernels(counts: csr_array, markers: Sequence[str]) -> csr_array:
    """XPU-Point gives the same ids to blocks of unrelated kernels."""
    kernels = np.repeat(pd.factorize(pd.Series(markers))[0], np.diff(counts.indptr))
    columns, blocks = pd.factorize(kernels * counts.shape[1] + counts.indices)
    shape = (len(markers), max(1, len(blocks)))
    return csr_array((counts.data, columns.astype(np.int32), counts.indptr), shape=shape)


def _timing_csv(path: Path, order: Sequence[Key]) -> str:
    with open_text(path) as lines:
        table = read_slices(path, lines)
    markers = table.pop("marker").tolist()
    keys = list(zip(markers, call_counts(markers), strict=True))
    table = table.iloc[_positions(path, keys, order, whole=True)].reset_index(drop=True)
    return table.to_csv(index_label="slice", float_format="%.0f", lineterminator="\n")


def run(args: argparse.Namespace) -> None:
    if not args.cpu and not args.gpu:
        raise InputError("give XPU-Point's vectors: --cpu T.*.bb, --gpu global.bbv, or both.")
    refuse_repeats([*args.cpu, *filter(None, [args.gpu]), *args.timer], "an input")
    threads = [
        (path, *_read_keyed(path)) for path in sorted(args.cpu, key=lambda p: natural_key(str(p)))
    ]
    gpu = (args.gpu, *_read_keyed(args.gpu)) if args.gpu else None
    first = threads[0][1] if threads or not gpu else gpu[1]
    order = [*(key for key in first if key != _LAST), _LAST]
    markers = [marker for marker, _ in order]

    streams = []
    if threads:
        # A thread that starts late or ends early has no vector for some slices.
        parts = [_in_order(*thread, order, whole=False) for thread in threads]
        streams.append(Stream("cpu", hstack(parts, format="csr")))
    if gpu:
        streams.append(Stream("gpu", _separate_kernels(_in_order(*gpu, order, True), markers)))
    for stream in streams:
        stream.counts.eliminate_zeros()
    runs = [_timing_csv(path, order) for path in args.timer]

    with atomic_files(args.output) as scratch:
        write_npz(scratch("vectors.npz"), streams)
        write_markers(scratch("markers.txt"), markers)
        for number, text in enumerate(runs, 1):
            write_text(scratch(f"run{number}.csv"), text)
