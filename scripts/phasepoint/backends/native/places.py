"""From the tracer's samples to pieces of functions, while the modules' files are still there."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.backends.native.binary import Addresses, open_binary
from phasepoint.formats.samples import Samples, write_samples
from phasepoint.support.errors import InputError
from phasepoint.support.files import check_version

FORMAT_VERSION = 1
MEANS = ("counters", "clock", "ptrace")
PROGRAM, EXCLUDED, SYSTEM = range(3)
"""The kinds of module of native/common/modules.h."""
JIT = "jit"
"""The module of code that has no file."""
PIECE_BYTES = 512
"""Finer pieces would mostly show which instructions the few samples happened to hit."""
WORKING_SAMPLES = 25

_HEADER = np.dtype([("magic", "S8"), ("version", "<u4"), ("rank", "<i4"), ("means", "<u4")])
_PLACE = np.dtype(
    [(name, "<i8") for name in ("ns", "file_offset", "weight")]
    + [("module", "<u4"), ("thread", "<i4")]
)
_PAUSE = b"\xf3\x90"


def _read_file(path: Path) -> pd.DataFrame:
    header = np.fromfile(path, _HEADER, 1)
    if not len(header) or header[0]["magic"] != b"PPSAMPLE":
        raise InputError(f"{path}: the samples are cut short. Run the program again.")
    check_version(path, int(header[0]["version"]), FORMAT_VERSION)
    table = pd.DataFrame(np.fromfile(path, _PLACE, offset=_HEADER.itemsize))
    modules = os.fsdecode(path.with_suffix(".modules").read_bytes()).split("\0")[:-1]
    numbers = table["module"].to_numpy()
    kinds = pd.Series(np.array([int(module[0]) for module in modules])[numbers])
    # The C library works for whichever other module its thread was last seen in.
    serves = kinds.where(kinds != SYSTEM).groupby(table["thread"]).ffill()
    return table.assign(
        module=np.array([module[1:] or JIT for module in modules], object)[numbers],
        kind=kinds,
        rank=max(int(header[0]["rank"]), 0),
        means=MEANS[header[0]["means"]],
    )[serves != EXCLUDED]


def _follows_pause(module: str, file_offsets: Addresses) -> NDArray[np.bool_]:
    """A busy wait spends nearly all its time in that instruction."""
    if not (binary := open_binary(module)):
        return np.zeros(len(file_offsets), bool)
    addresses, which = np.unique(binary.addresses(file_offsets), return_inverse=True)
    return np.array([binary.code(at - 2, 2) == _PAUSE for at in addresses.tolist()])[which]


def read_places(traces: Path) -> pd.DataFrame:
    """A row for each sample of the program's work. Waiting and our own code are left out."""
    tables = [_read_file(path) for path in sorted(traces.glob("*.places"))]
    if not tables:
        return pd.DataFrame(np.empty(0, _PLACE)).assign(kind=PROGRAM, rank=0, module="")
    table = pd.concat(tables, ignore_index=True)
    waits = np.zeros(len(table), bool)
    for module, rows in table.groupby("module").indices.items():
        waits[rows] = _follows_pause(str(module), table["file_offset"].to_numpy()[rows])
    return table[~waits]


def working_threads(samples: pd.DataFrame) -> int:
    """How many did real work, in all processes."""
    counts = samples.groupby(["rank", "thread"]).size()
    return int((counts >= min(max(len(samples) / 100, 2), WORKING_SAMPLES)).sum()) or 1


def shared_modules(places: pd.DataFrame) -> set[str]:
    """The names of those in which no one thread does nearly all the work."""
    shares = places.groupby("module")["thread"].value_counts(normalize=True)
    most = shares.groupby("module").max()
    return {Path(module).name for module in most.index[most < 0.8]}


def _pieces(module: str, file_offsets: Addresses) -> tuple[pd.DataFrame, NDArray[np.int64]]:
    """A row for each piece, at its hottest instruction; and each sample's row."""
    binary = open_binary(module)
    addresses = binary.addresses(file_offsets) if binary else file_offsets
    places, which, hits = np.unique(addresses, return_inverse=True, return_counts=True)
    starts = np.append(binary.functions[:, 0], 0)[binary.function_at(places)] if binary else 0
    _, piece = np.unique(places - (places - starts) % PIECE_BYTES, return_inverse=True)
    hottest = places[pd.Series(hits).groupby(piece).idxmax()]
    table = pd.DataFrame(
        {
            "module": module,
            "function": binary.names_at(hottest) if binary else "",
            "offset": hottest - (binary.base if binary else 0),
        }
    )
    return table, piece[which]


def store_samples(traces: Path) -> None:
    table = read_places(traces)
    if table.empty:
        raise InputError(
            "The native profile is empty: the program did too little work of its own to be "
            "sampled. Give it a larger input, or set `cpu_profiler: valgrind`."
        )
    pieces: list[pd.DataFrame] = []
    numbers = np.empty(len(table), np.int64)
    for module, rows in table.groupby("module").indices.items():
        own, which = _pieces(str(module), table["file_offset"].to_numpy()[rows])
        numbers[rows] = which + sum(map(len, pieces))
        pieces.append(own)
    if table["means"].nunique() > 1 and "counters" in set(table["means"]):
        raise InputError("Only some ranks' nodes have hardware counters. Use nodes of one kind.")
    taken = table[["ns", "weight", "thread", "rank"]].assign(piece=numbers)
    write_samples(traces, Samples(table["means"].iloc[0], pd.concat(pieces), taken))
    for path in [*traces.glob("*.places"), *traces.glob("*.modules")]:
        path.unlink()
