"""The default method: a calibrated, stratified probability sample (docs/method.md)."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from phasepoint.select.balance import balance, describe_balance, lacks_regions, nearest_regions
from phasepoint.select.draw import calibrate, describe_errors, draw_slices
from phasepoint.select.intervals import fixed_interval
from phasepoint.select.model import build_model
from phasepoint.select.partition import Floats, Integers
from phasepoint.select.peers import describe_peers
from phasepoint.select.profile import Profile
from phasepoint.select.sample import LEFT_OUT, ErrorModel, PeerModel, Sample
from phasepoint.select.strata import Strata, Stratifier
from phasepoint.select.thinning import KEPT_SLICES, thin
from phasepoint.select.typical import Landscape, choose_typical

MAX_REGIONS = 500
MAX_REGION_SLICES = 128
ERROR_PER_COST = 0.1
"""Measuring another 1% of the run must take 0.1% off the error's standard deviation."""
_ATOMS_PER_REGION = 4
_LEAST_ATOMS = 600
_BISECTIONS = 10


class Selector:
    """Holds what does not depend on the seed, so that further selections are quick."""

    def __init__(self, profile: Profile, most_regions: int, kept: int = KEPT_SLICES) -> None:
        atoms = max(_LEAST_ATOMS, _ATOMS_PER_REGION * min(most_regions, MAX_REGIONS))
        self._profile, self._thinned = profile, thin(profile, kept)
        # More threads would change the order of sums, and with it the output's last digits.
        with threadpool_limits(1):
            self._model = model = build_model(profile, self._thinned, atoms)
            self._landscape = None if model.places is None else Landscape(model, model.places)
        self._stratifier = Stratifier(self._model)

    def plan(self, regions: int) -> Strata:
        """At most `regions` strata: fewer where more would not be worth their cost."""
        # The right price depends on the error that will result, so try a wide range of errors.
        tries = [
            self._stratifier.stratify(min(regions, MAX_REGIONS), 2 * ERROR_PER_COST * deviation)
            for deviation in (0.0005, 0.0015, 0.005, 0.015, 0.05)
        ]
        return min(tries, key=lambda strata: strata.deviation + ERROR_PER_COST * strata.cost)

    def plan_for_error(self, regions: int, target: float) -> Strata:
        """The cheapest plan found with an `error_bound` within `target`; else the most exact."""
        tries = []
        low, high = 2 * np.log(target) - 5, 2 * np.log(target) + 12
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            tries.append(self._stratifier.stratify(min(regions, MAX_REGIONS), np.exp(middle)))
            low, high = (middle, high) if tries[-1].error_bound <= target else (low, middle)
        if good := [plan for plan in tries if plan.error_bound <= target]:
            return min(good, key=lambda plan: plan.cost)
        return min(tries, key=lambda plan: plan.error_bound)

    def draw(self, plan: Strata, seed: int) -> Sample:
        """A single slice for each stratum."""
        model = self._model
        strata = plan.labels[model.atoms]
        slices = draw_slices(model, strata, seed)
        if self._landscape:
            return self._improve(self._landscape, plan, slices, seed)
        strata = np.argsort(np.argsort(slices))[strata]
        slices = np.sort(slices)
        with threadpool_limits(1):
            multipliers = calibrate(model, strata, slices)
            errors = describe_errors(model, strata, slices, multipliers)
        return self._singles(slices, multipliers, strata, errors)

    def _improve(self, land: Landscape, plan: Strata, drawn: Integers, seed: int) -> Sample:
        model, phases = self._model, self._model.phases
        with threadpool_limits(1):
            slices, multipliers, nearest = choose_typical(
                model, land, plan.labels, phases.fences(plan.limit), drawn, seed
            )
            order = np.argsort(slices)
            slices, multipliers = slices[order], multipliers[order]
            errors = describe_peers(model, land, phases.labels(plan.limit), slices, multipliers)
        strata = np.argsort(order)[nearest][model.atoms]
        strata[slices] = np.arange(len(slices))
        return self._singles(slices, multipliers, strata, errors)

    def _singles(
        self,
        slices: Integers,
        multipliers: Floats,
        strata: Integers,
        errors: ErrorModel | PeerModel,
    ) -> Sample:
        """A region measures its own slice, and not all that the model has it stand for."""
        weights = self._thinned.weights[slices]
        errors = replace(errors, expected=errors.expected / weights)
        if isinstance(errors, ErrorModel) and errors.instruction_shares is not None:
            errors = replace(errors, instruction_shares=errors.instruction_shares / weights)
        return Sample(
            self._thinned.slices[slices], multipliers * weights, self._in_window(strata), errors
        )

    def choose(self, plan: Strata, seed: int, longest: int = MAX_REGION_SLICES) -> Sample:
        """`draw`, or regions of up to `longest` slices if the run has too many kinds of work."""
        model, profile, candidates = self._model, self._profile, self._thinned.slices
        if (
            longest == 1
            or not lacks_regions(model, profile.marker_ids[candidates], plan)
            or fixed_interval(profile.streams[0].run_instructions, profile.run_markers)
        ):
            return self.draw(plan, seed)
        drawn = draw_slices(model, plan.labels[model.atoms], seed)
        with threadpool_limits(1):
            regions, multipliers = balance(
                model, candidates, drawn, min(longest, MAX_REGION_SLICES), ERROR_PER_COST, seed
            )
            errors = describe_balance(model, regions, multipliers)
        labels = self._in_window(nearest_regions(model, regions))
        lengths = regions.ends - regions.starts
        return Sample(candidates[regions.starts], multipliers, labels, errors, lengths=lengths)

    def _in_window(self, labels: Integers) -> Integers:
        in_window = np.full(len(self._profile.window), LEFT_OUT)
        in_window[self._profile.candidates] = self._thinned.spread(labels)
        return in_window
