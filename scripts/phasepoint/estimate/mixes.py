"""The interval for regions of neighbouring launches, each a known mix of kernels.

A region's measurement ÷ its forecast varies for three reasons: the machine favours some kernels,
it favours some kinds of launch within a kernel, and there is noise. The regions show how large
each is, and the selection says how much of each reaches the total (docs/launches.md).
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtr

from phasepoint.formats.regions import Region

Floats = NDArray[np.float64]

LEAST_REGIONS = 4
_KIND_PARTS = (1e-4, 0.003, 0.03, 0.3, 0.9)
"""How much of the variance that is not noise may lie between the kinds of one kernel."""
_SPREADS = np.logspace(-3, 2, 31) ** 2
"""That variance, where the noise is as forecast."""
_SHARED = 0.1
"""The part of the noise that neighbours have in common, as when the clock drops for a while."""
_NEIGHBOURS = 32
_BIAS, _MOST_JITTER = 0.07, 0.05
"""The search takes launches that looked usual in the pilot. Noise is skewed, so in another run
they are all off one way, by up to about this part of one launch's jitter."""
_HEAVY_TAILS = 1.15


def has_mixes(regions: Sequence[Region]) -> bool:
    return all(
        r.mix and r.expected and r.deviation and None not in (r.mismatch, r.kind_mismatch)
        for r in regions
    )


def _overlaps(regions: Sequence[Region], level: int) -> Floats:
    """How much each two regions have in common, in kernels (0) or in kinds (1)."""
    rows, *labels, shares = np.array(
        [(at, *part) for at, region in enumerate(regions) for part in region.mix or ()]
    ).T
    columns = np.unique(labels[level], return_inverse=True)[1]
    mixes = np.zeros((len(regions), columns.max() + 1))
    np.add.at(mixes, (rows.astype(int), columns), shares)
    return mixes @ mixes.T


class _Model:
    """What depends on the regions alone, since a simulator may give thousands of metrics."""

    def __init__(self, regions: Sequence[Region]) -> None:
        multipliers, self.expected, deviations, firsts = np.array(
            [(r.multiplier, r.expected, r.deviation, r.first_slice) for r in regions], dtype=float
        ).T
        near = np.exp(-np.abs(firsts[:, None] - firsts) / _NEIGHBOURS)
        alike = _SHARED * near + (1 - _SHARED) * np.eye(len(regions))
        noise = alike * np.outer(deviations, deviations)
        unmeasured = np.sqrt(multipliers * np.abs(multipliers - 1)) * self.expected
        total = multipliers @ self.expected
        whiten = np.linalg.inv(np.linalg.cholesky(noise))
        kernels, kinds = (whiten @ _overlaps(regions, level) @ whiten.T for level in (0, 1))
        mismatches = np.array([regions[0].mismatch, regions[0].kind_mismatch], dtype=float)
        rotations, variances, reaches = [], [], []
        for part in _KIND_PARTS:
            values, vectors = np.linalg.eigh((1 - part) * kernels + part * kinds)
            rotations.append(vectors.T @ whiten)
            variances.append(1 + np.outer(_SPREADS, values.clip(0)))
            reaches.append(_SPREADS * ((total * mismatches) ** 2 @ [1 - part, part]))
        self.rotations, self.variances = np.array(rotations), np.array(variances)
        jitters = np.minimum(deviations * np.sqrt([r.slices for r in regions]), _MOST_JITTER)
        bias = _BIAS * unmeasured @ jitters
        self.reaches = np.array(reaches) + unmeasured @ noise @ unmeasured + bias**2

    def half_width(self, values: Floats) -> float:
        """Averaged over the sizes of the three effects, each by its restricted likelihood."""
        rates, freedom = values / self.expected, len(values) - 1
        if not np.ptp(rates):
            return 0.0
        ones = self.rotations.sum(axis=2)[:, None]
        rotated = (self.rotations @ (rates - rates.mean()))[:, None]
        precision = (ones**2 / self.variances).sum(axis=2)
        level = (ones * rotated / self.variances).sum(axis=2) / precision
        squares = ((rotated - level[..., None] * ones) ** 2 / self.variances).sum(axis=2)
        misfit = np.log(self.variances).sum(axis=2) + np.log(precision) + freedom * np.log(squares)
        chances = np.exp((misfit.min() - misfit) / 2)
        errors = np.sqrt(squares / freedom * self.reaches)

        def beyond(width: float) -> float:
            return float(np.average(stdtr(freedom, -width / errors), weights=chances)) - 0.025

        return _HEAVY_TAILS * float(brentq(beyond, 0, 20 * errors.max(), xtol=errors.min() / 1000))


_model = lru_cache(maxsize=2)(_Model)


def half_width(regions: Sequence[Region], values: Floats) -> float:
    """Of the 95% interval around the total of `values`, which has an entry for each region."""
    return _model(tuple(regions)).half_width(values)
