"""Draw a slice from each stratum, and work out its multiplier and what its interval needs."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from phasepoint.select.model import Model
from phasepoint.select.partition import Floats, Integers, sum_by
from phasepoint.select.sample import ErrorModel

KNOWN_TOTAL = 0.5
"""What missing a known total counts for; a miss that depends on unknown factors counts 0.35."""
INSTRUCTION_TOTAL = 30.0
"""So much more that a stream's instructions are met wherever the multipliers can meet them."""
_FIRM_TOTAL = 5.0
LEAST_RELUCTANCE = 0.03
GREATEST_ADJUSTMENT = 3.0
TWIN_LIKENESS = 0.85
LEAST_EXPECTED = 0.2
"""Of a slice's size. Keeps a slice that measures 0 in the pilot usable for other metrics."""


def draw_slices(model: Model, strata: Integers, seed: int) -> Integers:
    """One slice of each stratum, with a chance proportional to its size."""
    order = np.argsort(strata, kind="stable")
    ends = np.cumsum(np.bincount(strata))
    # The least of exponential waiting times falls on each slice in proportion to its rate.
    waits = (np.random.default_rng(seed).exponential(size=len(strata)) / model.sizes)[order]
    starts = [0, *ends[:-1]]
    return order[
        [start + waits[start:end].argmin() for start, end in zip(starts, ends, strict=True)]
    ]


def calibrate(
    model: Model, strata: Integers, slices: Integers, firm: Floats | None = None
) -> Floats:
    """The inverse of each slice's chance, adjusted to reproduce the totals that are known.

    A multiplier moves less the noisier its slice is, and one that stands alone stays at 1.
    `firm` has a column for each further total, which yields only to the instructions.
    """
    stratum_sizes = sum_by(strata, model.sizes)
    multipliers = stratum_sizes / model.sizes[slices]
    free = np.bincount(strata) > 1
    if not free.any():
        return multipliers
    atoms = model.atoms[slices]
    atom_multipliers = stratum_sizes / sum_by(model.atoms, model.sizes)[atoms]
    columns = [KNOWN_TOTAL * model.totals, *([] if firm is None else [_FIRM_TOTAL * firm])]
    # A handful of regions cannot meet every total, and then the pilot's matters most.
    if model.per_instruction is not None or free.sum() >= 2 * (model.work.shape[1] + 1):
        columns.append(INSTRUCTION_TOTAL * model.work)
    totals = np.column_stack(columns)
    known = totals[slices] * multipliers[:, None]

    # The expected squared error is a quadratic in the relative adjustments.
    among = model.covariance[np.ix_(atoms, atoms)] * np.outer(atom_multipliers, atom_multipliers)
    among += known @ known.T
    shortfall = model.covariance[atoms].sum(axis=1) * atom_multipliers - among.sum(axis=1)
    shortfall += known @ totals.sum(axis=0)
    among += np.diag(
        multipliers**2 * model.forecast.noise[slices] + (LEAST_RELUCTANCE * stratum_sizes) ** 2
    )
    scale = np.sqrt(np.diag(among))[free]
    root = cholesky(among[np.ix_(free, free)] / np.outer(scale, scale))
    fit = lsq_linear(
        root,
        solve_triangular(root, shortfall[free] / scale, trans="T"),
        bounds=((1 / GREATEST_ADJUSTMENT - 1) * scale, (GREATEST_ADJUSTMENT - 1) * scale),
        method="bvls",
    )
    multipliers[free] *= 1 + fit.x / scale
    if model.per_instruction is None:
        return multipliers
    return meet_instructions(multipliers, model.per_instruction[slices], free)


def meet_instructions(multipliers: Floats, shares: Floats, free: NDArray[np.bool_]) -> Floats:
    """Scale the `free` ones by what a fit left over: next to nothing, unless they are very few."""
    counted = multipliers * shares
    left = 1 - counted[~free].sum()
    if left < 1e-9 or not counted[free].any():
        return multipliers
    return np.where(free, multipliers * left / counted[free].sum(), multipliers)


def least_usual(model: Model) -> Floats:
    return np.maximum(model.forecast.usual, LEAST_EXPECTED * model.sizes)


def find_twins(likeness: Floats, least: float) -> Integers:
    """For each region, the other one most like it, or -1 if none is more alike than `least`."""
    others = likeness - np.diag(np.diag(likeness))
    return np.where(others.max(axis=1) > least, others.argmax(axis=1), -1)


def describe_errors(
    model: Model, strata: Integers, slices: Integers, multipliers: Floats
) -> ErrorModel:
    forecast, sizes, atoms = model.forecast, model.sizes, model.atoms[slices]
    usual = least_usual(model)
    others = sum_by(strata, sizes)[strata] / sizes - 1
    deviations = np.sqrt(sum_by(strata, forecast.noise * others)) / sum_by(strata, usual)

    pairs = np.ix_(atoms, atoms)
    twins = find_twins(model.likeness[pairs] * model.context[pairs], TWIN_LIKENESS)

    excess = -sum_by(model.atoms, forecast.expected)
    np.add.at(excess, atoms, multipliers * forecast.expected[slices])
    mismatch = max(float(excess @ model.likeness @ excess), 0.0) ** 0.5
    shares = None if model.per_instruction is None else model.per_instruction[slices]
    return ErrorModel(usual[slices], deviations, twins, mismatch, instruction_shares=shares)
