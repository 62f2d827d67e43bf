"""Colour the slices of a report by the code that they run."""

import numpy as np
import pandas as pd
import seaborn as sns
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin

from phasepoint.formats.regions import Region
from phasepoint.formats.streams import Stream
from phasepoint.report.results import Results
from phasepoint.select.projection import project

Rows = NDArray[np.int64]
Sizes = NDArray[np.float64]

DIMENSIONS = 64
CLOSE_UP_SLICES = 100
MOST_CHOSEN, MOST_DRAWN = 2000, 2**15
# Code with no block in common is about 1.4 apart. Nearer than this, it is one phase.
ALIKE = 0.3
# The palette's grey is kept for the phases that get no colour.
COLOURS = [colour for n, colour in enumerate(sns.color_palette("deep").as_hex()) if n != 7]
OTHER = "#c9ced6"


def _drawn(sizes: NDArray[np.float64], needed: NDArray[np.int64]) -> tuple[Rows, Sizes]:
    """The slices to draw, and the size that each stands for. A long window is sampled by size."""
    if len(sizes) <= 2 * MOST_DRAWN or not sizes.any():
        return np.arange(len(sizes)), sizes
    shares = (np.arange(MOST_DRAWN) + np.random.default_rng(0).random(MOST_DRAWN)) / MOST_DRAWN
    totals = np.cumsum(sizes)
    hit = np.searchsorted(totals, shares * totals[-1])
    # Stretches that take next to no time are on the axes too.
    everywhere = (shares[::8] * len(sizes)).astype(np.int64)
    rows = np.unique(np.r_[hit, everywhere, needed])
    hits = np.bincount(np.searchsorted(rows, hit), minlength=len(rows))
    return rows, hits * totals[-1] / MOST_DRAWN


class Phases:
    """The size of each slice of the window, and the code signature and colour of its `rows`."""

    def __init__(self, results: Results) -> None:
        self.first = results.window.first_slice
        self.metric = results.size_metric
        self.sizes = results.sizes[results.window.rows]
        self.starts = np.array([region.first_slice - self.first for region in results.regions])
        middle = max(0, (len(self.sizes) - CLOSE_UP_SLICES) // 2)
        self.close_up = slice(middle, min(len(self.sizes), middle + CLOSE_UP_SLICES))
        held = np.concatenate([np.r_[region.rows] for region in results.regions]) - self.first
        listed = np.concatenate([np.r_[r.rows] for each in results.selections for r in each])
        self.rows, self.masses = _drawn(self.sizes, np.r_[listed - self.first, self.close_up])
        self.chosen = np.searchsorted(self.rows, held[:: -(-len(held) // MOST_CHOSEN)])
        slices = self.first + self.rows
        if 2 * len(slices) > results.slices:
            self.signatures = project(results.streams, DIMENSIONS, seed=0)[slices]
        else:
            parts = [Stream(stream.name, stream.counts[slices]) for stream in results.streams]
            self.signatures = project(parts, DIMENSIONS, seed=0)
        like = self._most_like(results)
        # Sampling splits a phase of the code into several strata, so colour by the code.
        sizes = np.bincount(like + 1, self.masses, len(self.chosen) + 1)[1:]
        self.groups = self._group(np.asarray(sizes, dtype=np.float64))
        colour_of = {int(at): colour for colour, members in self.groups for at in members}
        self.colours = pd.Series(like).map(colour_of).fillna(OTHER).to_numpy()

    def among(self, slices: slice) -> slice:
        """The places in `rows` of these slices of the window."""
        return slice(*np.searchsorted(self.rows, slices.indices(len(self.sizes))[:2]))

    def _most_like(self, results: Results) -> NDArray[np.int64]:
        """For each row, the position in `chosen` of the one it is like; -1 if it is left out."""
        # By code and not by stratum: a noisy pilot puts slices of other code in one stratum.
        nearest = np.asarray(
            pairwise_distances_argmin(self.signatures, self.signatures[self.chosen])
        )
        return (
            nearest
            if results.phases is None
            else np.where(results.phases[self.rows] < 0, -1, nearest)
        )

    def colours_in(self, region: Region) -> list[str]:
        """The phases that a region runs, the largest first."""
        slices = slice(region.first_slice - self.first, region.last_slice + 1 - self.first)
        sizes = pd.Series(self.sizes[slices]).groupby(self.colours[self.among(slices)]).sum()
        return list(sizes.sort_values(ascending=False).index)

    def _group(self, sizes: NDArray[np.float64]) -> list[tuple[str, NDArray[np.int64]]]:
        """The largest groups of chosen slices that run nearly the same code."""
        near = cdist(self.signatures[self.chosen], self.signatures[self.chosen]) < ALIKE
        free = np.ones(len(sizes), dtype=bool)
        groups = []
        for colour in COLOURS:
            if not free.any():
                break
            members = near[np.argmax(np.where(free, near @ (sizes * free), -1))] & free
            groups.append((colour, np.flatnonzero(members)))
            free &= ~members
        return groups


def phase_name(colour: str) -> str:
    return "others" if colour == OTHER else chr(ord("A") + COLOURS.index(colour))
