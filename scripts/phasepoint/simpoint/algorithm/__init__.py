"""The algorithm of SimPoint 3.2 (Hamerly, Perelman, Lau and Calder), and XPU-Point's variant."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.streams import Stream
from phasepoint.simpoint.algorithm import points, search
from phasepoint.simpoint.algorithm.assignment import nearest
from phasepoint.support.errors import InputError

PROJECTION_SEED = 2042712918
DIMENSIONS = {"stock": 15, "xpupoint": 128}


@dataclass(frozen=True)
class Picks:
    slices: NDArray[np.int64]
    """Each cluster's representative, in ascending order."""
    weights: NDArray[np.float64]
    """Each cluster's share of the slices that are not empty."""
    labels: NDArray[np.int64]
    """For each slice, its representative's position in `slices`; -1 for an empty slice."""


def _join(streams: Sequence[Stream], variant: search.Variant) -> list[points.Part]:
    widths = [int(stream.counts.shape[1]) for stream in streams]
    steps = [max(widths)] * len(widths) if variant == "xpupoint" else widths
    return [
        points.Part(
            stream.counts.indptr.astype(np.int64),
            stream.counts.indices.astype(np.int32, copy=False),
            stream.counts.data.astype(np.float64, copy=False),
            width,
            offset,
        )
        for stream, width, offset in zip(streams, widths, accumulate([0, *steps]), strict=False)
    ]


def pick_simpoints(
    streams: Sequence[Stream],
    max_k: int,
    seed: int,
    variant: search.Variant = "stock",
    quiet: bool = False,
) -> Picks:
    """Cluster the joined streams as the variant's own tool would; seed 0 gives its own seeds."""
    parts = _join(streams, variant)
    totals = points.row_totals(parts)
    kept = np.flatnonzero(totals)
    if not len(kept):
        raise InputError("the profile is empty: no slice has any instructions.")
    used = points.used_columns(parts)
    matrix = points.random_matrix(used, DIMENSIONS[variant], PROJECTION_SEED + seed)
    divisors = totals if variant == "stock" else np.ones(len(totals))
    rows = points.project(parts, divisors, matrix, used)[kept]
    intervals = points.Points(rows, points.equal_weights(len(kept)))

    # A search uses consecutive seeds, so different searches start far apart.
    settings = search.Settings(max_k, seed=search.Settings.seed + 10007 * seed, variant=variant)
    runs = list(search.search(intervals, intervals, settings))
    best = runs[search.best_run(runs, settings)]
    if not quiet:
        search.warn_if_near_max_k(best, settings, len(kept), "--regions")

    clusters, squares = nearest(rows, best.final.rows)
    chosen = kept[np.array(search.representatives(clusters, squares, best.k))[clusters]]
    slices, positions, sizes = np.unique(chosen, return_inverse=True, return_counts=True)
    labels = np.full(len(totals), -1)
    labels[kept] = positions
    return Picks(slices, sizes / len(kept), labels)
