"""Selection among plain intervals, where the code is all that is known (docs/method.md).

A slice's cost per instruction is taken to vary smoothly with its code, its neighbours' code, its
length and its place in the run. The regions then follow as in Bayesian quadrature.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from phasepoint.select.draw import calibrate
from phasepoint.select.exchange import DenseError, exchange, fit_multipliers
from phasepoint.select.model import Model
from phasepoint.select.partition import Floats, Integers, sum_by
from phasepoint.select.profile import UNMARKED_DIMENSIONS
from phasepoint.select.stretches import Stretches

NEIGHBOURS = 0.7
"""What the code of the slices around counts for. It has left the caches as they are."""
_NEIGHBOURHOOD = range(-2, 3)
REACH, SMOOTHNESS, SCATTER = 0.85, 1.9, 0.002
RARITY = 0.4
"""Rare code is often slow code, so the regions must hold their share of it."""
FEW_REGIONS = 15
"""Below this, fitted multipliers would put too much trust in single slices."""
_OFFERED_SHARE, _MOST_OFFERS = 0.3, 2000
_OFFERED_AMONG_FEW = 0.7
"""A few regions cannot make up for a stratum whose best slices are not on offer."""
_MAKING_UP = 0.7
"""How far a region makes up for the others' leanings. In full it would be untypical of its own."""
_ROUNDS = 2
_FIRM, _EXACT = 100.0, 1e6


def _power_kernel(some: Floats, others: Floats, smoothness: float) -> Floats:
    squares = (some**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * some @ others.T
    return np.asarray(np.exp(-((squares.clip(0) / REACH**2) ** (smoothness / 2))))


class Landscape:
    """Where the slices lie. The atoms stand for the whole run, whatever its length."""

    def __init__(self, model: Model, places: NDArray[np.float32]) -> None:
        self.sizes, self.atoms = model.sizes / model.sizes.sum(), model.atoms
        self.shares = sum_by(self.atoms, self.sizes)
        self._places = places
        count = len(self.atoms)
        offsets = [offset for offset in _NEIGHBOURHOOD if abs(offset) < count]
        band = diags_array([1.0] * len(offsets), offsets=offsets, shape=(count, count))
        self._around = csr_array(diags_array(NEIGHBOURS / band.sum(axis=1)) @ band)
        self._centres = self._mean_places(
            csr_array((self.sizes / self.shares[self.atoms], (self.atoms, np.arange(count))))
        )
        rarity = -np.log(np.exp(-4 * model.phases.distances**2) @ self.shares)
        self.rarity: Floats = rarity - rarity @ self.shares

    def _mean_places(self, weights: csr_array) -> Floats:
        own, around = (part.astype(np.float32) for part in (weights, weights @ self._around))
        code_around = (around @ self._places)[:, :UNMARKED_DIMENSIONS]
        return np.hstack([own @ self._places, code_around], dtype=np.float64)

    def likeness(self, slices: Integers, smoothness: float) -> tuple[Floats, Floats]:
        """The correlation of the slices' rates with each other's, and with each atom's."""
        shape = len(slices), len(self.atoms)
        places = self._mean_places(
            csr_array((np.ones(len(slices)), (np.arange(len(slices)), slices)), shape=shape)
        )
        among = _power_kernel(places, places, smoothness)
        np.fill_diagonal(among, 1)
        return among, _power_kernel(places, self._centres, smoothness)

    def run_variance(self, smoothness: float) -> float:
        among = _power_kernel(self._centres, self._centres, smoothness)
        return float(self.shares @ among @ self.shares)


def _offer(land: Landscape, drawn: Integers, share: float, seed: int) -> Integers:
    """`drawn`, then a random part of the rest, so that other seeds give other regions."""
    rates = land.sizes * np.exp(RARITY * land.rarity[land.atoms])
    waits = np.random.default_rng([seed, 1]).exponential(size=len(rates)) / rates
    waits[drawn] = np.inf
    count = min(int(share * (len(rates) - len(drawn))), _MOST_OFFERS)
    return np.asarray(np.r_[drawn, np.argsort(waits)[:count]])


def _one_from_each(
    model: Model, land: Landscape, strata: Integers, phases: Integers, drawn: Integers, seed: int
) -> tuple[Integers, Floats]:
    """From each stratum, the slice that is most typical once the others' leanings are counted."""
    offers = _offer(land, drawn, _OFFERED_AMONG_FEW, seed)
    among, with_atoms = land.likeness(offers, SMOOTHNESS)
    shares = sum_by(strata, land.shares)
    in_stratum = (strata == np.arange(len(drawn))[:, None]) * land.shares
    # The number of slices is a known total too.
    density = 1 / (len(land.sizes) * land.sizes[offers])
    among += np.outer(density, density)
    held = in_stratum @ with_atoms.T
    held += np.outer(np.bincount(strata[land.atoms]) / len(land.sizes), density)
    rarity = RARITY * land.rarity
    among += np.outer(rarity[land.atoms[offers]], rarity[land.atoms[offers]])
    held += np.outer(in_stratum @ rarity, rarity[land.atoms[offers]])
    own, excess, chosen = held.copy(), np.zeros(len(offers)), drawn.copy()
    for stratum in np.tile(np.random.default_rng([seed, 2]).permutation(len(drawn)), _ROUNDS):
        members = np.flatnonzero(strata[land.atoms[offers]] == stratum)
        excess -= held[stratum]
        leaning = (_MAKING_UP * excess - (1 - _MAKING_UP) * own[stratum])[members]
        best = members[np.argmin(2 * leaning + shares[stratum] * among[members, members])]
        chosen[stratum], held[stratum] = offers[best], shares[stratum] * among[best]
        excess += held[stratum]
    if model.work.shape[1] == 1:
        # These meet the instructions of the run and of each phase, and the choice has leant on
        # the other totals already. Calibrating as well would move weight between unlike strata.
        return chosen, shares / land.sizes[chosen]
    by_phase = (phases[land.atoms, None] == model.phases.islands(phases)) * land.sizes[:, None]
    return chosen, calibrate(model, strata[land.atoms], chosen, by_phase)


def _by_exchange(
    model: Model, land: Landscape, phases: Integers, drawn: Integers, seed: int
) -> tuple[Integers, Floats]:
    offers = _offer(land, drawn, _OFFERED_SHARE, seed)
    among, with_atoms = land.likeness(offers, SMOOTHNESS)
    sizes, atoms = land.sizes[offers], land.atoms[offers]
    rarity, density = RARITY * land.rarity[atoms], 1 / (len(land.sizes) * sizes)
    work = model.work[offers] / sizes[:, None]
    among += np.outer(rarity, rarity) + np.outer(density, density) + SCATTER * np.eye(len(offers))
    among += _FIRM * (work @ work.T + (phases[atoms, None] == phases[atoms]))
    with_total = with_atoms @ land.shares + density
    with_total += _FIRM * (work.sum(axis=1) + sum_by(phases, land.shares)[phases[atoms]])
    # With no price on cost only differences in the error count, so any ceiling on it will do.
    error = DenseError(among, with_total, 4 * _FIRM * work.shape[1])
    stretches = Stretches(offers, offers + 1)
    chosen = exchange(error, stretches, sizes, len(drawn), 0, np.inf, phases[atoms], _ROUNDS)
    sizes, work = sizes[chosen], work[chosen]
    among = among[np.ix_(chosen, chosen)] + _EXACT * work @ work.T
    with_total = with_total[chosen] + _EXACT * work.sum(axis=1)
    fitted = fit_multipliers(DenseError(among * np.outer(sizes, sizes), with_total * sizes, 0))
    return offers[chosen], fitted


def choose_typical(
    model: Model, land: Landscape, strata: Integers, phases: Integers, drawn: Integers, seed: int
) -> tuple[Integers, Floats, Integers]:
    """Slices to replace those `drawn`, their multipliers, and which of them each atom is like.

    `strata` and `phases` label the atoms. No phase is left without a region.
    """
    if len(drawn) < FEW_REGIONS:
        return *_one_from_each(model, land, strata, phases, drawn, seed), strata
    slices, multipliers = _by_exchange(model, land, phases, drawn, seed)
    likeness = land.likeness(slices, SMOOTHNESS)[1] + (phases[land.atoms[slices], None] == phases)
    return slices, multipliers, likeness.argmax(axis=0)
