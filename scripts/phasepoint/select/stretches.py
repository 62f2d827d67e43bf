"""Stretches of consecutive slices from which regions may be chosen, and their expected error."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from phasepoint.select.draw import KNOWN_TOTAL, LEAST_RELUCTANCE
from phasepoint.select.model import Model
from phasepoint.select.partition import Floats, Integers, sum_by

_OFFERS_PER_REGION, _MOST_OFFERS = 400, 8000


@dataclass(frozen=True)
class Stretches:
    """Numbered as in the model, which skips empty slices. `ends` are not included."""

    starts: Integers
    ends: Integers
    weights: Floats | None = None
    """The model's. A stretch holds only its own slices' part of their amounts."""

    def __getitem__(self, which: Integers) -> "Stretches":
        return Stretches(self.starts[which], self.ends[which], self.weights)

    def members(self) -> tuple[Integers, Integers]:
        """An entry for each slice of each stretch: the stretch, and the slice."""
        lengths = self.ends - self.starts
        owners = np.repeat(np.arange(len(lengths)), lengths)
        return owners, np.arange(len(owners)) + (self.ends - np.cumsum(lengths))[owners]

    def _own(self, values: Floats, slices: Integers) -> Floats:
        return values[slices] if self.weights is None else values[slices] / self.weights[slices]

    def sums(self, values: Floats) -> Floats:
        owners, slices = self.members()
        return sum_by(owners, self._own(values, slices))

    def by_atom(self, model: Model, values: Floats) -> csr_array:
        """The sums, with a row for each stretch and a column for each atom."""
        owners, slices = self.members()
        shape = len(self.starts), len(model.covariance)
        return csr_array((self._own(values, slices), (owners, model.atoms[slices])), shape=shape)

    def overlapping(self, one: int) -> Integers:
        return np.flatnonzero((self.starts < self.ends[one]) & (self.ends > self.starts[one]))


def offer_stretches(
    model: Model, numbers: Integers, drawn: Integers, longest: int, seed: int
) -> Stretches:
    """The slices already `drawn`, then stretches of all lengths around slices drawn by size.

    `numbers` are the model's slices as the window numbers them; no stretch spans a gap in those.
    """
    random = np.random.default_rng([seed, 1])
    count = min(_OFFERS_PER_REGION * len(drawn), _MOST_OFFERS)
    lengths = ((longest + 1) ** random.random(count)).astype(np.int64)
    around = random.choice(len(numbers), count, p=model.sizes / model.sizes.sum())
    starts = np.maximum(around - random.integers(lengths), 0)
    ends = np.minimum(starts + lengths, len(numbers))
    unbroken = numbers[ends - 1] - numbers[starts] == ends - 1 - starts
    return Stretches(
        np.r_[drawn, starts[unbroken]], np.r_[drawn + 1, ends[unbroken]], model.weights
    )


class StretchError:
    """The model's expected squared error, given multipliers for any of the stretches.

    The terms are those that `calibrate` minimises for single slices.
    """

    def __init__(self, model: Model, stretches: Stretches, known: float = KNOWN_TOTAL) -> None:
        """`known` is what missing a known total counts for."""
        self._covariance = model.covariance
        self._shares = stretches.by_atom(
            model, model.sizes / sum_by(model.atoms, model.sizes)[model.atoms]
        )
        self._known = known * np.column_stack([stretches.sums(c) for c in model.totals.T])
        totals = known * model.totals.sum(axis=0)
        noise = stretches.sums(model.forecast.noise / model.weights)
        # What the model misses. It keeps a few stretches from carrying the whole estimate.
        self._own = noise + (LEAST_RELUCTANCE * stretches.sums(model.sizes)) ** 2
        with_atoms = self._shares @ model.covariance
        self.variances: Floats = (
            self._shares.multiply(with_atoms).sum(axis=1) + (self._known**2).sum(axis=1) + self._own
        )
        self.with_total: Floats = with_atoms.sum(axis=1) + self._known @ totals + self._own
        self.unexplained = float(
            model.covariance.sum()
            + totals @ totals
            + ((model.forecast.noise + (LEAST_RELUCTANCE * model.sizes) ** 2) / model.weights).sum()
        )

    def covariances(self, one: int) -> Floats:
        held = slice(*self._shares.indptr[one : one + 2])
        with_atoms = self._shares.data[held] @ self._covariance[self._shares.indices[held]]
        row: Floats = self._shares @ with_atoms + self._known @ self._known[one]
        row[one] += self._own[one]
        return row
