"""Regions of several slices, for a run with more kinds of work than regions (docs/method.md)."""

import numpy as np

from phasepoint.select.draw import find_twins, least_usual, meet_instructions
from phasepoint.select.exchange import exchange, fit_multipliers
from phasepoint.select.model import Model
from phasepoint.select.partition import Floats, Integers, sum_by
from phasepoint.select.sample import ErrorModel
from phasepoint.select.strata import Strata
from phasepoint.select.stretches import StretchError, Stretches, offer_stretches

NOTABLE_SHARE = 0.05
MOST_COST = 0.02
"""Longer regions never take the speed-up below 50, nor below that of the single slices."""
_LENGTH_RANGE = 3
"""The longest stretch on offer, in even shares of the budget."""
_INSISTENCE = 3.0
"""What missing a known total counts for in the last fit. Least squares shrinks what it cannot
match, which would leave every estimate a little low."""
_LEAST_VISIBLE = 0.1


def lacks_regions(model: Model, markers: Integers, plan: Strata) -> bool:
    """Whether many markers must go without a region, and that, not noise, is the main error."""
    shares = np.sort(sum_by(markers, model.forecast.expected))[::-1]
    return not plan.noisy and bool(shares[plan.labels.max() + 1 :].sum() > NOTABLE_SHARE)


def balance(
    model: Model, numbers: Integers, drawn: Integers, longest: int, price: float, seed: int
) -> tuple[Stretches, Floats]:
    """As many regions as slices were `drawn`, in run order, and their multipliers.

    They have at most `longest` slices. `price` is the deviation that a unit of cost equals.
    """
    slices = float(model.weights.sum())
    warm_up = 1 / slices
    budget = max(MOST_COST, (model.forecast.expected[drawn] / model.weights[drawn] + warm_up).sum())
    longest = int(np.clip(_LENGTH_RANGE * budget * slices / len(drawn), 1, longest))
    offers = offer_stretches(model, numbers, drawn, longest, seed)
    costs = offers.sums(model.forecast.expected) + warm_up
    error = StretchError(model, offers)
    chosen = exchange(error, offers, costs, len(drawn), price, budget)
    regions = offers[chosen[np.argsort(offers.starts[chosen])]]
    multipliers = fit_multipliers(StretchError(model, regions, _INSISTENCE))
    if model.per_instruction is not None:
        shares = regions.sums(model.per_instruction)
        multipliers = meet_instructions(multipliers, shares, multipliers > 1)
    return regions, multipliers


def nearest_regions(model: Model, regions: Stretches) -> Integers:
    """For each slice, the region that holds it, or else the slice most like it."""
    owners, slices = regions.members()
    likeness = (model.likeness * model.context)[:, model.atoms[slices]]
    nearest: Integers = owners[likeness.argmax(axis=1)][model.atoms]
    nearest[slices] = owners
    return nearest


def describe_balance(model: Model, regions: Stretches, multipliers: Floats) -> ErrorModel:
    forecast, usual = model.forecast, least_usual(model)
    expected = regions.sums(usual)
    noise = regions.sums(forecast.noise / model.weights)
    deviations = np.sqrt(noise * (1 - 1 / multipliers).clip(0)) / expected

    mixes = regions.by_atom(model, usual).toarray() / expected[:, None]
    shared = mixes @ model.likeness @ mixes.T
    own = np.diag(shared)
    # The regions were chosen to differ, so few have a close twin. A far one errs on the wide side.
    twins = find_twins(shared / np.sqrt(np.outer(own, own)), least=0)

    excess = multipliers @ regions.by_atom(model, forecast.expected)
    excess -= sum_by(model.atoms, forecast.expected)
    mismatch = max(float(excess @ model.likeness @ excess), 0.0) ** 0.5
    # A region that mixes kinds of work averages their factors, and so hides how much they differ.
    masses = multipliers * expected / (multipliers @ expected)
    visible = max(float(masses @ own - masses @ shared @ masses), _LEAST_VISIBLE**2) ** 0.5
    shares = None if model.per_instruction is None else regions.sums(model.per_instruction)
    return ErrorModel(expected, deviations, twins, mismatch, visible, shares)
