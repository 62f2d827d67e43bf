"""From the blocks in traces to the columns of a stream.

Each function takes the traces' blocks, a row each, and returns the columns with a matrix that
gives the instructions that one execution of each block adds to each column.
"""

import hashlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phasepoint.aggregate.counts import HAS_PAUSE, JUMPS_BACK

COLUMNS = ["rank", "module", "function", "offset", "instructions"]
LONGEST_SPIN_LOOP_BYTES = 128


def _matrix(
    rows: NDArray[np.int64], columns: NDArray[np.integer], table: pd.DataFrame, blocks: int
) -> csr_array:
    sizes = table["instructions"].to_numpy(np.uint64)
    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((sizes[columns], places), shape=(blocks, len(table)))


def spinning(blocks: pd.DataFrame) -> NDArray[np.bool_]:
    """Blocks inside a short loop that holds a PAUSE, the processor's own hint for a busy wait."""
    found = np.zeros(len(blocks), dtype=bool)
    starts = blocks["offset"].to_numpy()
    ends = starts + blocks["bytes"].to_numpy()
    flags, loop_bytes = blocks["flags"].to_numpy(), blocks["loop_bytes"].to_numpy()
    modules = pd.factorize(blocks["module"])[0]
    short_loop = (flags & JUMPS_BACK > 0) & (loop_bytes <= LONGEST_SPIN_LOOP_BYTES)
    for pause in np.flatnonzero(flags & HAS_PAUSE):
        nearby = modules == modules[pause]
        # Valgrind ends a block at its PAUSE.
        around = nearby & short_loop & (ends - loop_bytes < ends[pause]) & (ends >= ends[pause])
        if around.any():
            innermost = np.flatnonzero(around)[loop_bytes[around].argmin()]
            top = ends[innermost] - loop_bytes[innermost]
            found |= nearby & (starts >= top) & (ends <= ends[innermost])
    return found


def cpu_columns(blocks: pd.DataFrame, keep_spinning: bool) -> tuple[pd.DataFrame, csr_array]:
    rows = np.arange(len(blocks)) if keep_spinning else np.flatnonzero(~spinning(blocks))
    groups = blocks.iloc[rows].groupby(["rank", "module", "offset", "instructions"], sort=True)
    table = groups["function"].first().reset_index()[COLUMNS]
    return table, _matrix(rows, groups.ngroup().to_numpy(), table, len(blocks))


def gpu_columns(blocks: pd.DataFrame) -> tuple[pd.DataFrame, csr_array]:
    """Split the runs of equal counts at each other's ends, which leaves the basic blocks."""
    if blocks.empty:
        return pd.DataFrame(columns=COLUMNS), csr_array((0, 0), dtype=np.uint64)
    tables, rows, columns = [], [], []
    made = 0
    for key, runs in blocks.groupby(["rank", "module", "function"], sort=True):
        starts = runs["offset"].to_numpy()
        ends = starts + runs["bytes"].to_numpy()
        edges = np.union1d(starts, ends)
        first = np.searchsorted(edges, starts)
        pieces = np.searchsorted(edges, ends) - first
        piece = np.arange(pieces.sum()) + np.repeat(first - np.cumsum(pieces) + pieces, pieces)
        used, column = np.unique(piece, return_inverse=True)
        instruction_bytes = runs["bytes"].iloc[0] // runs["instructions"].iloc[0]
        sizes = np.diff(edges)[used] // instruction_bytes
        tables.append(pd.DataFrame(dict(zip(COLUMNS, [*key, edges[used], sizes], strict=True))))
        rows.append(np.repeat(runs.index.to_numpy(), pieces))
        columns.append(made + column)
        made += len(used)
    table = pd.concat(tables, ignore_index=True)
    return table, _matrix(np.concatenate(rows), np.concatenate(columns), table, len(blocks))


def stable_ids(stream: str, table: pd.DataFrame) -> list[str]:
    """The same in any run of the same code, wherever it is installed and whatever else ran."""
    is_cpu = stream == "cpu"
    return [
        hashlib.blake2b(
            f"{module.rpartition('/')[2]}\0{size if is_cpu else function}\0{offset}".encode(),
            digest_size=8,
        ).hexdigest()
        for module, function, offset, size in table[COLUMNS[1:]].itertuples(index=False)
    ]
