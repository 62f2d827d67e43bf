"""The published rules for sampling GPU launches, as baselines for launch_accuracy.py.

STEM+ROOT is by Chung and others (MICRO 2025), and Sieve by Naderan-Tahan, SeyyedAghaei and
Eeckhout (ISPASS 2023). The rules are as the artifact of the former has them both.
Each returns the chosen launches and their multipliers.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Picks = tuple[Integers, Floats]

STEM_BOUND, SIEVE_THRESHOLD = 0.05, 0.4
"""The papers' own settings."""


def groups_of(*columns: NDArray[np.generic]) -> list[Integers]:
    table = pd.DataFrame(dict(enumerate(columns)))
    return [np.asarray(rows) for rows in table.groupby(list(table.columns)).indices.values()]


def _two_means(ordered: Floats) -> int:
    """Where k-means cuts rising values in two, which in one dimension has an exact answer."""
    below = np.arange(1, len(ordered))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    return int(np.argmax(sums**2 / (below * (len(ordered) - below)))) + 1


def _sample_sizes(clusters: list[Floats], bound: float) -> Floats:
    """STEM: the least simulated time at which the total is within `bound` 19 times in 20."""
    counts, means, spreads = np.array([(len(c), c.mean(), c.std()) for c in clusters]).T
    allowed = (bound * (counts @ means) / 1.96) ** 2
    sizes = (counts * spreads) @ np.sqrt(means) / allowed * counts * spreads / np.sqrt(means)
    return np.asarray(np.clip(np.ceil(sizes), 1, counts))


class StemRoot:
    """With `jointly`, one bound is shared out over the whole run, and not met by each kernel."""

    def __init__(self, groups: list[Integers], times: Floats, bound: float, jointly: bool) -> None:
        self.clusters: list[Integers] = []
        sizes = []
        pending = [rows[np.argsort(times[rows], kind="stable")] for rows in groups]
        waiting = [(rows, _sample_sizes([times[rows]], bound)[0]) for rows in pending]
        while waiting:
            # ROOT: split a cluster in two for as long as that shortens the simulation.
            rows, size = waiting.pop()
            if size > 1:
                halves = np.split(rows, [_two_means(times[rows])])
                split = _sample_sizes([times[half] for half in halves], bound)
                if split @ [times[half].mean() for half in halves] < size * times[rows].mean():
                    waiting += zip(halves, split, strict=True)
                    continue
            self.clusters.append(rows)
            sizes.append(size)
        shared = _sample_sizes([times[rows] for rows in self.clusters], bound)
        self.sizes = (shared if jointly else np.array(sizes)).astype(np.int64)

    def draw(self, seed: int) -> Picks:
        random = np.random.default_rng(seed)
        pairs = zip(self.clusters, self.sizes, strict=True)
        launches = np.concatenate([random.choice(rows, size, False) for rows, size in pairs])
        return launches, np.repeat(list(map(len, self.clusters)) / self.sizes, self.sizes)


def sieve(kernels: Integers, work: Floats, threshold: float) -> Picks:
    """A stratum is a kernel's launches whose work varies by less than `threshold`.

    Its first launch of the commonest size stands for it, scaled by the work. The paper's work is
    instructions, and it finds where to cut by a density estimate; this cuts by two means.
    """
    launches, multipliers = [], []
    waiting = groups_of(kernels)
    while waiting:
        rows = waiting.pop()
        if work[rows].std() > threshold * work[rows].mean():
            rising = rows[np.argsort(work[rows], kind="stable")]
            waiting += map(np.sort, np.split(rising, [_two_means(work[rising])]))
            continue
        _, firsts, counts = np.unique(work[rows], return_index=True, return_counts=True)
        launches.append(rows[firsts[counts == counts.max()].min()])
        multipliers.append(work[rows].sum() / work[launches[-1]])
    return np.array(launches), np.array(multipliers)


def within_budget(picks: Picks, times: Floats, warmup: int, budget: float) -> Picks:
    """Both rules take a launch of every kernel, however dear. This keeps those that stand for
    most time, as far as `budget` goes with their warm-up, and scales them to the pilot's total.
    """
    launches, multipliers = picks
    paid, spent = np.zeros(len(times), bool), 0.0
    kept: list[int] = []
    for at in np.argsort(-multipliers * times[launches]):
        rows = slice(max(launches[at] - warmup, 0), launches[at] + 1)
        price = times[rows][~paid[rows]].sum()
        if spent + price <= budget or not kept:
            paid[rows], spent = True, spent + price
            kept.append(at)
    launches, multipliers = launches[kept], multipliers[kept]
    return launches, multipliers * times.sum() / (multipliers @ times[launches])
