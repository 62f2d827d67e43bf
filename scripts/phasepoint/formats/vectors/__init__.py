"""Vectors files of any kind in, and SimPoint's `.bb.gz` out."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, hstack
from xopen import xopen

from phasepoint.formats.streams import Stream, read_npz
from phasepoint.formats.vectors.parse import Vectors, parse_vectors
from phasepoint.formats.vectors.scan import add_repeats, format_lines
from phasepoint.support.files import atomic_path

_PAIRS_AT_ONCE = 2**20
_LONGEST_PAIR = len(f":{2**64}:{2**64} ")


def to_stream(name: str, vectors: Vectors) -> Stream:
    """Takes over the memory of `vectors`, which must not be used again."""
    add_repeats(vectors.starts, vectors.columns, vectors.counts, vectors.width)
    kept = slice(vectors.starts[-1])
    # With 64-bit starts, scipy would widen the columns too.
    parts = (vectors.counts[kept], vectors.columns[kept], vectors.starts.astype(np.int32))
    return Stream(name, csr_array(parts, shape=(len(vectors), vectors.width)))


def read_streams(path: Path) -> list[Stream]:
    """The streams of a `vectors.npz`, or the one stream of a text file, named after the file."""
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    name = path.name
    while Path(name).suffix.lower() in (".gz", ".xz", ".bz2", ".zst", ".bb", ".bbv", ".txt"):
        name = Path(name).stem
    return [to_stream(name, parse_vectors(path))]


def _joint_text(streams: Sequence[Stream]) -> Iterator[bytes]:
    starts = np.array([stream.counts.indptr for stream in streams], dtype=np.int64).sum(axis=0)
    cuts = np.searchsorted(starts, np.arange(_PAIRS_AT_ONCE, starts[-1], _PAIRS_AT_ONCE))
    for first, end in pairwise(sorted({0, *cuts.tolist(), len(starts) - 1})):
        rows = hstack([_whole(stream.counts[first:end]) for stream in streams], format="csr")
        text = np.empty(rows.nnz * _LONGEST_PAIR + 2 * (end - first), dtype=np.uint8)
        ids = rows.indices.astype(np.uint64) + np.uint64(1)
        yield text[: format_lines(rows.indptr.astype(np.int64), ids, rows.data, text)].tobytes()


def _whole(counts: csr_array) -> csr_array:
    data = np.rint(counts.data) if counts.dtype.kind == "f" else counts.data
    return csr_array((data.astype(np.uint64), counts.indices, counts.indptr), shape=counts.shape)


def write_bb(path: Path, streams: Sequence[Stream]) -> None:
    """One joint vector a slice, in whole counts. Each stream's ids follow the previous one's."""
    with atomic_path(path) as scratch, xopen(scratch, "wb", compresslevel=1, threads=0) as file:
        for text in _joint_text(streams):
            file.write(text)
