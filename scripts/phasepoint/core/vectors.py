"""Read a vectors file of any kind."""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from xopen import xopen

from phasepoint.core.streams import Stream, read_npz


def read_streams(path: Path) -> list[Stream]:
    if path.suffix == ".npz":
        return read_npz(path)
    with xopen(path, "rt", encoding="utf-8-sig") as lines:
        rows = [
            np.array(line[1:].replace(":", " ").split(), dtype=np.float64)
            for line in lines
            if line.startswith("T")
        ]
    pairs = np.concatenate(rows)
    starts = np.cumsum([0] + [len(row) // 2 for row in rows])
    counts = csr_array((pairs[1::2].copy(), pairs[::2].astype(np.int32) - 1, starts))
    return [Stream(path.name.split(".")[0], counts)]
