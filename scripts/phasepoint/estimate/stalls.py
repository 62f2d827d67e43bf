"""Tell a machine's stalls from a program's own time, by how repeated runs agree in each slice.

What a program does in a slice it does in every run, and a stall only ever adds time. Nothing here
knows which slices were selected, so a bad selection is as bad without the stalls as with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from phasepoint.formats.regions import Region

Floats = NDArray[np.float64]

STALL_FACTOR = 1.5
# Shorter delays are a program's own: threads that wake, and kernels that overlap in other ways.
SHORTEST_STALL_NS = 200_000
_LEAST_WITNESSES, _MOST_UNCONFIRMED = 4, 0.15
_SLICES_FOR_PACE, _SLICES_AT_ONCE = 2**17, 2**13


@dataclass(frozen=True)
class Steady:
    runs: Floats
    """A row for each run. A stalled slice has the time that the other runs give it."""
    variances: Floats | None
    """Of each slice's mean over `runs`. None for one run."""
    tells_stalls: bool
    """If not, `runs` are as they were measured."""

    def noise_percent(self, regions: Sequence[Region]) -> float | None:
        """How far, 19 times in 20, the noise that is left moves the error of these regions."""
        if self.variances is None:
            return None
        leverage = np.full(len(self.variances), -1.0)
        for region in regions:
            leverage[region.rows] += region.multiplier
        deviation = np.sqrt(leverage**2 @ self.variances)
        return float(100 * ndtri(0.975) * deviation / self.runs.mean(axis=0).sum())


def _paces(runs: Floats) -> Floats:
    """How slow each run was throughout, as a column. That slows the regions and the rest alike."""
    timed = runs[:, runs.all(axis=0)]
    if not timed.size:
        return np.ones((len(runs), 1))
    paces: Floats = np.median(timed / timed.min(axis=0), axis=1, keepdims=True)
    # A run that was slower than this in most slices was stalled in most.
    paces = np.minimum(paces, STALL_FACTOR * paces.min())
    return np.asarray(paces / paces.mean())


def _delayed(runs: Floats) -> NDArray[np.bool_]:
    fastest = runs.min(axis=0)
    return np.asarray(runs > np.maximum(STALL_FACTOR * fastest, fastest + SHORTEST_STALL_NS))


def _stalled(runs: Floats, level: Floats) -> NDArray[np.bool_]:
    """`level` is `runs` over their paces."""
    # A run's pace is not that of all its slices, so it may excuse a slow slice but accuse none.
    return _delayed(runs) & _delayed(level)


def _has_floor(runs: Floats, paces: Floats) -> bool:
    """Whether a slice's fastest time is its own, as another run confirms.

    Threads that race through unlike data move work between slices, so the fastest is mere luck.
    """
    if len(runs) < _LEAST_WITNESSES:
        return True
    usual, alone = np.median(runs, axis=0), (~_stalled(runs, runs / paces)).sum(axis=0) == 1
    return bool(usual[alone].sum() <= _MOST_UNCONFIRMED * usual.sum())


def _variances(
    runs: Floats, paces: Floats, steady: Floats, kept: NDArray[np.bool_], parts: Sequence[slice]
) -> Floats:
    # The error is a ratio, so noise counts only as far as it changes the slices' shares.
    totals = steady.sum(axis=1, keepdims=True)
    counts, variances = kept.sum(axis=0), np.empty(runs.shape[1])
    for part in parts:
        variances[part] = (steady[:, part] * totals.mean() / totals).var(
            axis=0, where=kept[:, part]
        )
    variances /= np.maximum(counts - 1, 1)
    # A time that no other run confirms may hold a stall too. The next fastest shows how large.
    fastest, second = np.sort(runs[:, counts <= 1] / paces, axis=0)[:2]
    variances[counts <= 1] = (np.minimum(second - fastest, fastest) / 2) ** 2
    return variances


def without_stalls(runs: Floats, metric: str) -> Steady:
    """`runs` has a row for each run and a column for each slice. Only times can stall."""
    if len(runs) == 1:
        return Steady(runs, None, tells_stalls=False)
    some = runs[:, :: -(-runs.shape[1] // _SLICES_FOR_PACE)]
    paces, can_stall = _paces(some), metric.endswith("_ns")
    tells_stalls = not can_stall or _has_floor(some, paces)
    parts = [slice(at, at + _SLICES_AT_ONCE) for at in range(0, runs.shape[1], _SLICES_AT_ONCE)]
    steady, kept = np.empty(runs.shape), np.empty(runs.shape, bool)
    for part in parts:
        own = runs[:, part]
        level = own / paces
        kept[:, part] = calm = ~(_stalled(own, level) & can_stall & tells_stalls)
        steady[:, part] = np.where(calm, own, level.mean(axis=0, where=calm) * paces)
    return Steady(steady, _variances(runs, paces, steady, kept, parts), tells_stalls)
