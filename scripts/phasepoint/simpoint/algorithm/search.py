"""SimPoint's choice of the number of clusters, by the Bayesian information criterion (BIC)."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from phasepoint.simpoint.algorithm.assignment import nearest
from phasepoint.simpoint.algorithm.kmeans import cluster, sampled_centres
from phasepoint.simpoint.algorithm.points import Points, ordered_sum
from phasepoint.support.errors import warn
from phasepoint.support.jit import THREADS

Variant = Literal["stock", "xpupoint"]
_PI = 3.14159265358979
_NEAR_MAX_K = 0.8


@dataclass(frozen=True)
class Settings:
    """The defaults are SimPoint 3.2's."""

    max_k: int = 0
    k_values: Sequence[int] = ()
    """Tried in order, in place of the search up to `max_k`."""
    trials: int = 5
    iterations: int = 100
    threshold: float = 0.9
    seed: int = 493575226
    initial_centres: Callable[[Points, int, int], NDArray[np.float64]] = sampled_centres
    variant: Variant = "stock"


@dataclass(frozen=True)
class Run:
    """The best trial for one k."""

    initial: Points
    final: Points
    score: float
    trial_scores: Sequence[float]

    @property
    def k(self) -> int:
        return len(self.final)


def _squared_lengths(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    return nearest(rows, np.zeros((1, rows.shape[1])))[1]


def _log(value: float) -> float:
    """The C library's logarithm; numpy's own may differ in the last bit."""
    return -math.inf if value == 0 else math.log(value)


def _score(points: Points, centres: Points, variant: Variant) -> float:
    count, dimensions = points.rows.shape
    labels, squares = nearest(points.rows, centres.rows)
    distortions = squares * points.weights
    if variant == "xpupoint":
        distortions /= _squared_lengths(points.rows) + _squared_lengths(centres.rows)[labels]
    total = ordered_sum(points.weights)
    variance = ordered_sum(distortions) / (total / count) / (dimensions * count)
    spread = -dimensions * (_log(2 * _PI * variance) + 1) / 2 - _log(total)
    logs = np.array([_log(weight) if weight > 0 else 0 for weight in centres.weights.tolist()])
    likelihood = ordered_sum(np.append(spread, logs[labels] * points.weights / total))
    return float(likelihood * count - len(centres) * (dimensions + 1) / 2 * _log(count))


def _run(points: Points, sample: Points, settings: Settings, number: int, k: int) -> Run:
    def try_once(trial: int) -> tuple[Points, Points, float]:
        seed = settings.seed + number * settings.trials + 2 * trial
        start = settings.initial_centres(points, k, seed)
        initial, final = cluster(points, sample, start, settings.iterations)
        return initial, final, _score(points, final, settings.variant)

    with ThreadPoolExecutor(THREADS) as pool:
        trials = list(pool.map(try_once, range(settings.trials)))
    return Run(*max(trials, key=lambda trial: trial[2]), [trial[2] for trial in trials])


def _passing_score(scores: Sequence[float], threshold: float) -> float:
    return (max(scores) - min(scores)) * threshold + min(scores)


def search(points: Points, sample: Points, settings: Settings) -> Iterator[Run]:
    """Fit centres to `sample` and score them on `points`, for one k after another."""
    low, high = 1, settings.max_k
    if settings.k_values:
        queue = list(settings.k_values)
    elif settings.variant == "xpupoint":
        queue = [1, *range(2, high), high]
    else:
        queue = [1, high, (1 + high) // 2]
    scores = []
    for number, k in enumerate(queue):
        run = _run(points, sample, settings, number, k)
        yield run
        scores.append(run.score)
        if settings.k_values or number < 2:
            continue
        rising = scores.index(max(scores)) > scores.index(min(scores))
        if rising and run.score < _passing_score(scores, settings.threshold):
            low = k
        else:
            high = k
        if high - low > 1:
            queue.append((low + high) // 2)


def best_run(runs: Sequence[Run], settings: Settings) -> int:
    """The position of the first run with the smallest k that scores well enough."""
    scores = [run.score for run in runs]
    passing = _passing_score(scores, settings.threshold)
    # Perfect fits score infinity, which can leave the threshold undefined.
    if settings.variant == "xpupoint" or not passing <= max(scores):
        passing = max(scores)
    return min((run.k, place) for place, run in enumerate(runs) if run.score >= passing)[1]


def warn_if_near_max_k(run: Run, settings: Settings, intervals: int, option: str) -> None:
    if settings.max_k and _NEAR_MAX_K * settings.max_k <= run.k < intervals:
        warn(
            f"the search chose k = {run.k}, at or near the limit of {settings.max_k}, so distinct "
            f"phases may have been merged. Try a larger {option}."
        )


def representatives(labels: NDArray[np.int64], squares: NDArray[np.float64], k: int) -> list[int]:
    """Each cluster's first member among those nearest its centre; -1 if it has no member."""
    order = np.lexsort((np.sqrt(squares), labels))
    clusters, firsts = np.unique(labels[order], return_index=True)
    chosen = np.full(k, -1)
    chosen[clusters] = order[firsts]
    return list(chosen.tolist())
