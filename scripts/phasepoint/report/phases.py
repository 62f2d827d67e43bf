"""Colour the slices of a report by the code that they run."""

import numpy as np
import pandas as pd
import seaborn as sns
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin

from phasepoint.formats.regions import Region
from phasepoint.report.results import Results
from phasepoint.select.projection import project

DIMENSIONS = 64
CLOSE_UP_SLICES = 100
MOST_CHOSEN = 2000
# Code with no block in common is about 1.4 apart. Nearer than this, it is one phase.
ALIKE = 0.3
# The palette's grey is kept for the phases that get no colour.
COLOURS = [colour for n, colour in enumerate(sns.color_palette("deep").as_hex()) if n != 7]
OTHER = "#c9ced6"


class Phases:
    """The window's slices, each with its code signature, size and colour."""

    def __init__(self, results: Results) -> None:
        rows = results.window.rows
        self.first = results.window.first_slice
        self.signatures = project(results.streams, DIMENSIONS, seed=0)[rows]
        self.metric = results.size_metric
        self.sizes = results.sizes[rows]
        self.starts = np.array([region.first_slice - self.first for region in results.regions])
        held = np.concatenate([np.r_[region.rows] for region in results.regions]) - self.first
        self.chosen = held[:: -(-len(held) // MOST_CHOSEN)]
        like = self._most_like(results)
        # Sampling splits a phase of the code into several strata, so colour by the code.
        sizes = np.bincount(like + 1, self.sizes, len(self.chosen) + 1)[1:]
        self.groups = self._group(np.asarray(sizes, dtype=np.float64))
        colour_of = {int(at): colour for colour, members in self.groups for at in members}
        self.colours = pd.Series(like).map(colour_of).fillna(OTHER).to_numpy()
        middle = max(0, (len(self.sizes) - CLOSE_UP_SLICES) // 2)
        self.close_up = slice(middle, min(len(self.sizes), middle + CLOSE_UP_SLICES))

    def _most_like(self, results: Results) -> NDArray[np.int64]:
        """For each slice, the position in `chosen` of the one it is like; -1 if it is left out."""
        # By code and not by stratum: a noisy pilot puts slices of other code in one stratum.
        nearest = pairwise_distances_argmin(self.signatures, self.signatures[self.chosen])
        return np.asarray(
            nearest if results.phases is None else np.where(results.phases < 0, -1, nearest)
        )

    def colours_in(self, region: Region) -> list[str]:
        """The phases that a region runs, the largest first."""
        rows = np.r_[region.rows] - self.first
        sizes = pd.Series(self.sizes[rows]).groupby(self.colours[rows]).sum()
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
