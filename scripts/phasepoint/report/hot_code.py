"""Which functions the instructions of some slices belong to."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.streams import Stream
from phasepoint.report.places import Places
from phasepoint.report.source_lines import Line

_PAGE_BYTES, _BLOCKS_TRIED = 4096, 5


@dataclass(frozen=True)
class HotFunction:
    stream: str
    symbol: str
    share: float
    """Of the stream's instructions in those slices."""
    line: Line | None


class HotCode:
    def __init__(self, stream: Stream, blocks: pd.DataFrame, places: Places | None = None) -> None:
        own = blocks[blocks["stream"] == stream.name].sort_values("column")
        modules = own["module"].map(lambda module: PurePath(module).name)
        # Without symbols, the page of code that a block lies in tells functions roughly apart.
        pages = own["offset"].map(lambda offset: f"+{offset - offset % _PAGE_BYTES:#x}")
        unnamed = "(no symbol, near " + modules.astype(str) + pages.astype(str) + ")"
        # Another tool's vectors may skip ids.
        self.columns = own["column"].to_numpy()
        self._stream, self._places = stream, places
        self._modules, self._offsets = own["module"].to_numpy(), own["offset"].to_numpy()
        self.functions, self._symbols = pd.factorize(
            own["function"].where(own["function"] != "", unnamed)
        )

    def _line(self, function: int, by_column: NDArray[np.number]) -> Line | None:
        """That of its hottest block, unless a line of its own is nearly as hot as inlined code."""
        if not self._places or self._stream.name != "cpu":
            return None
        own = np.flatnonzero((self.functions == function) & (by_column > 0))
        hottest = own[np.argsort(-by_column[own], kind="stable")[:_BLOCKS_TRIED]]
        lines = [self._places.line(self._modules[at], int(self._offsets[at])) for at in hottest]
        return min(filter(None, lines), key=lambda line: line.in_library_header, default=None)

    def hottest(self, rows: slice, most: int, least_share: float = 0.0) -> list[HotFunction]:
        """The first is there whatever its share."""
        counts = self._stream.counts
        entries = slice(counts.indptr[rows.start], counts.indptr[rows.stop])
        by_column = np.bincount(counts.indices[entries], counts.data[entries], counts.shape[1])
        by_column = by_column[self.columns]
        totals = np.bincount(self.functions, by_column, len(self._symbols))
        return [
            HotFunction(
                self._stream.name,
                self._symbols[index],
                totals[index] / totals.sum(),
                self._line(index, by_column),
            )
            for rank, index in enumerate(np.argsort(-totals, kind="stable")[:most].tolist())
            if totals[index] > least_share * totals.sum() * (rank > 0)
        ]
