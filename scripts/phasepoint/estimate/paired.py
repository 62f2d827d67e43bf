"""The ratio of two designs' whole-run values, from the same regions measured under both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from phasepoint.estimate.estimator import Estimate, Floats, estimate_ratio, multipliers
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError


@dataclass(frozen=True)
class Sample:
    """One metric under one design: a column for each region, and a row for each repeated run."""

    above: Floats
    """A count, or what a rate counts: the instructions of IPC."""
    below: Floats | None = None
    """What a rate is a rate of: the cycles of IPC. None for a count."""

    def sides(self) -> list[Floats]:
        return [np.atleast_2d(side) for side in (self.above, self.below) if side is not None]


def _value(sample: Sample, scale: Floats) -> float:
    above, *below = (float(side.mean(axis=0) @ scale) for side in sample.sides())
    if below == [0]:
        raise InputError("the metric is a rate of something that is 0 in every region.")
    return above / math.prod(below)


def _shares(sample: Sample, scale: Floats) -> list[Floats]:
    """Each side of the metric, scaled to a whole-run total of 1."""
    return [mean / (mean @ scale) for mean in (side.mean(axis=0) for side in sample.sides())]


def _drift(sample: Sample, scale: Floats) -> float:
    """The relative half-width that repeated runs show. The other design's runs don't share it."""
    above, *below = (side @ scale / (side @ scale).mean() for side in sample.sides())
    if len(above) == 1:
        return 0
    scatter = float(np.std(above - sum(below), ddof=1))
    return float(stdtrit(len(above) - 1, 0.975)) * scatter / math.sqrt(len(above))


def design_ratio(regions: Sequence[Region], design: Sample, baseline: Sample) -> Estimate:
    """The design's whole-run value ÷ the baseline's. Raises InputError if the baseline's is 0.

    To first order, the ratio's relative error is the sum of its totals' relative errors, with
    signs. Summed region by region, what is wrong with both designs alike cancels.
    """
    scale = multipliers(regions)
    value, base = _value(design, scale), _value(baseline, scale)
    if base == 0:
        raise InputError("the baseline measures 0 in every region, so there is no ratio.")
    if value == 0:
        return Estimate(0, interval_reason="every region measures 0, though other slices may not")
    ratio = value / base
    ours, theirs = _shares(design, scale), _shares(baseline, scale)
    gap = (ours[0] - sum(ours[1:])) - (theirs[0] - sum(theirs[1:]))
    size = np.mean([*ours, *theirs], axis=0)
    unit = estimate_ratio(regions, (size + gap / 2)[None], (size - gap / 2)[None], ("", ""))
    if unit.high is None:
        return Estimate(ratio, interval_reason=unit.interval_reason)
    width = math.hypot(unit.high - 1, _drift(design, scale), _drift(baseline, scale))
    # Even on a logarithmic scale, so that swapping the designs gives the reciprocal interval.
    factor = width + math.hypot(1, width)
    return Estimate(ratio, ratio / factor, ratio * factor)
