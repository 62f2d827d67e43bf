"""Which functions the instructions of some slices belong to."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from phasepoint.formats.streams import Stream

_PAGE_BYTES = 4096


@dataclass(frozen=True)
class HotFunction:
    stream: str
    symbol: str
    share: float
    """Of the stream's instructions in those slices."""


class HotCode:
    def __init__(self, stream: Stream, blocks: pd.DataFrame) -> None:
        own = blocks[blocks["stream"] == stream.name].sort_values("column")
        modules = own["module"].map(lambda module: PurePath(module).name)
        # Without symbols, the page of code that a block lies in tells functions roughly apart.
        pages = own["offset"].map(lambda offset: f"+{offset - offset % _PAGE_BYTES:#x}")
        unnamed = "(no symbol, near " + modules.astype(str) + pages.astype(str) + ")"
        self._stream = stream
        self._function, self._symbols = pd.factorize(
            own["function"].where(own["function"] != "", unnamed)
        )

    def hottest(self, rows: slice, most: int, least_share: float = 0.0) -> list[HotFunction]:
        counts = self._stream.counts[rows]
        totals = np.bincount(self._function[counts.indices], counts.data, len(self._symbols))
        return [
            HotFunction(self._stream.name, self._symbols[index], totals[index] / totals.sum())
            for index in np.argsort(-totals, kind="stable")[:most]
            if totals[index] > least_share * totals.sum()
        ]
