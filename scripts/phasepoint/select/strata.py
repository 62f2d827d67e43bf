"""Gather atoms into strata, from each of which one slice will be drawn.

The variance of a stratum's estimate is its size times its `moment`, less the variance of its true
total. All three add up over atoms, so what a merge or a move would change is known at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from phasepoint.select.model import Model
from phasepoint.select.partition import Floats, Integers, sum_by
from phasepoint.support.jit import njit

_REFINEMENTS = 3


@dataclass(frozen=True)
class Strata:
    labels: Integers
    """For each atom, its stratum."""
    limit: int
    """How many strata were allowed."""
    deviation: float
    """The estimate's expected relative error, as a standard deviation."""
    cost: float
    """The share of the run that the regions are expected to take, each with a slice of warm-up."""
    noisy: bool = False
    """Whether most of the variance is noise, and not the differences between kinds of work."""

    @property
    def error_bound(self) -> float:
        """The relative error that 19 draws in 20 are expected to stay within."""
        return 1.96 * self.deviation


def _harm(groups: Floats, other: Floats, covariances: Floats, price: float) -> Floats:
    """For each group, how much worse it would be to merge it with `other`.

    Both hold sums of size, moment and expense. `price` is the variance that a unit cost equals.
    """
    variance = other[0] * groups[1] + groups[0] * other[1] - 2 * covariances
    # The merged group's slice costs the mean of the two, weighted by size.
    saving = groups[2] / groups[0] * other[0] + other[2] / other[0] * groups[0]
    return np.asarray(variance - price * (saving / (groups[0] + other[0])))


_compiled_harm = njit(cache=True, error_model="numpy")(_harm)


@njit(cache=True, error_model="numpy")
def _move_atoms(
    labels: Integers, atoms: Floats, sums: Floats, covariance: Floats, fences: Floats, price: float
) -> None:
    members = np.bincount(labels)
    for _ in range(_REFINEMENTS):
        before = labels.copy()
        for atom, home in enumerate(before):
            own = atoms[:, atom]
            # Taking away nearly all of a stratum would leave only rounding errors.
            if members[home] == 1 or own[0] > sums[0, home] * (1 - 1e-9):
                continue
            sums[:, home] -= own
            covariances = np.bincount(labels, covariance[atom]).astype(np.float64)
            covariances[home] -= covariance[atom, atom]
            best = (_compiled_harm(sums, own, covariances, price) + fences[atom]).argmin()
            labels[atom] = best
            sums[:, best] += own
            members[home] -= 1
            members[best] += 1
        if np.array_equal(labels, before):
            break


class Stratifier:
    def __init__(self, model: Model) -> None:
        atoms, sizes, forecast = model.atoms, model.sizes, model.forecast
        size = sum_by(atoms, sizes)
        self._noise_moment = sum_by(atoms, forecast.noise / sizes)
        moment = np.diag(model.covariance) / size + self._noise_moment
        costs = forecast.expected / model.weights
        self._sums = np.array([size, moment, sum_by(atoms, costs * sizes)])
        self._covariance = model.covariance * model.context
        self._total_noise = float(forecast.noise.sum())
        self._warm_up = 1 / float(model.weights.sum())
        self._phases = model.phases
        self._merges: dict[tuple[float, bytes], list[tuple[float, int, int]]] = {}

    def stratify(self, limit: int, price: float) -> Strata:
        """At most `limit` strata, with as little variance + price × cost as can be found.

        No stratum spans two phases, unless there are more phases than that.
        """
        phases = self._phases.fences(limit)
        fences = np.where(phases[:, None] == phases, 0, np.inf)
        # The order of merges does not depend on the limit, so several limits share it.
        if (key := (price, phases.tobytes())) not in self._merges:
            self._merges[key] = list(self._each_merge(price, fences))
        labels = np.arange(len(phases))
        for done, (harm, kept, merged) in enumerate(self._merges[key]):
            if len(labels) - done <= limit and harm > 0:
                break
            labels[labels == merged] = kept
        labels = self._refine(np.unique(labels, return_inverse=True)[1], price, fences)
        size, moment, expense = (sum_by(labels, row) for row in self._sums)
        within = self._covariance[labels[:, None] == labels].sum() + self._total_noise
        deviation = float(np.sqrt(max(size @ moment - within, 0)))
        noise = size @ sum_by(labels, self._noise_moment) - self._total_noise
        cost = float((expense / size + self._warm_up).sum())
        return Strata(labels, limit, deviation, cost, noisy=bool(noise >= deviation**2 / 2))

    def _each_merge(self, price: float, fences: Floats) -> Iterator[tuple[float, int, int]]:
        """Merge the least harmful pair again and again: the harm, who is kept and who joins it."""
        sums, warm_up = self._sums.copy(), price * self._warm_up
        covariance = self._covariance.copy()
        gone = np.zeros(len(covariance))
        harms = _harm(sums, sums[:, :, None], covariance, price) - warm_up + fences
        np.fill_diagonal(harms, np.inf)
        partners, least = harms.argmin(axis=1), harms.min(axis=1)
        for _ in range(len(gone) - 1):
            # `least` is only a lower bound once a partner has changed. Many groups can share one
            # partner, so a row is searched again only when it might hold the best pair.
            while least[kept := least.argmin()] < harms[kept, partners[kept]]:
                partners[kept] = harms[kept].argmin()
                least[kept] = harms[kept, partners[kept]]
            if least[kept] == np.inf:
                return
            merged = partners[kept]
            yield float(least[kept]), int(kept), int(merged)
            sums[:, kept] += sums[:, merged]
            covariance[:, kept] = covariance[kept] = covariance[kept] + covariance[merged]
            gone[merged] = least[merged] = harms[:, merged] = np.inf
            row = _compiled_harm(sums, sums[:, kept], covariance[kept], price)
            row += gone + fences[kept] - warm_up
            row[kept] = np.inf
            harms[kept] = harms[:, kept] = row
            partners[row < least] = kept
            least = np.minimum(least, row)
            partners[kept], least[kept] = row.argmin(), row.min()

    def _refine(self, labels: Integers, price: float, fences: Floats) -> Integers:
        """Early merges were made blind to later ones: let each atom move to a better stratum."""
        fences = fences[:, np.unique(labels, return_index=True)[1]]
        sums = np.array([sum_by(labels, row) for row in self._sums])
        _move_atoms(labels, self._sums, sums, self._covariance, fences, price)
        return labels
