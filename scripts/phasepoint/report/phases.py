"""Colour the slices of a report by the code that they run."""

import numpy as np
import pandas as pd
import seaborn as sns
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin

from phasepoint.core.projection import project
from phasepoint.report.results import Results

DIMENSIONS = 64
CLOSE_UP_SLICES = 100
# The palette's grey is kept for the phases that get no colour.
COLOURS = [colour for n, colour in enumerate(sns.color_palette("deep").as_hex()) if n != 7]
OTHER = "#c9ced6"


class Phases:
    """The window's slices, each with its code signature, size and colour."""

    def __init__(self, results: Results) -> None:
        rows = results.window.rows
        self.first = results.window.first_slice
        self.signatures = project(results.streams, DIMENSIONS, seed=0)[rows]
        self.timed = "wall_ns" in results.times
        self.sizes = results.sizes[rows]
        self.chosen = np.array([region.first_slice - self.first for region in results.regions])
        numbers = np.array([region.region for region in results.regions])
        self.region = results.phases
        if self.region is None:
            nearest = pairwise_distances_argmin(self.signatures, self.signatures[self.chosen])
            self.region = numbers[nearest]
        by_region = pd.Series(self.sizes).groupby(self.region).sum().drop(-1, errors="ignore")
        # Sampling splits a phase of the code into several strata, so colour by the code.
        self.groups = self._group(
            numbers, np.asarray(by_region.reindex(numbers, fill_value=0), np.float64)
        )
        colour_of_region = {
            int(number): colour for colour, members in self.groups for number in members
        }
        self.colours = pd.Series(self.region).map(colour_of_region).fillna(OTHER).to_numpy()
        middle = max(0, (len(self.sizes) - CLOSE_UP_SLICES) // 2)
        self.close_up = slice(middle, min(len(self.sizes), middle + CLOSE_UP_SLICES))

    def _group(
        self, numbers: NDArray[np.int64], sizes: NDArray[np.float64], alike: float = 0.3
    ) -> list[tuple[str, NDArray[np.int64]]]:
        """The largest groups of regions that run nearly the same code."""
        near = cdist(self.signatures[self.chosen], self.signatures[self.chosen]) < alike
        free = np.ones(len(numbers), dtype=bool)
        groups = []
        for colour in COLOURS:
            if not free.any():
                break
            members = near[np.argmax(np.where(free, near @ (sizes * free), -1))] & free
            groups.append((colour, numbers[members]))
            free &= ~members
        return groups


def phase_name(colour: str) -> str:
    return "others" if colour == OTHER else chr(ord("A") + COLOURS.index(colour))
