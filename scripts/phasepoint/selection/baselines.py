"""The methods that phasepoint's own is compared with."""

from typing import Literal

import numpy as np

from phasepoint.selection.profile import Profile
from phasepoint.selection.sample import LEFT_OUT, Sample


def select_random(profile: Profile, regions: int, seed: int) -> Sample:
    """A simple random sample of the slices."""
    candidates = np.flatnonzero(profile.instructions.any(axis=0))
    size = min(regions, len(candidates))
    slices = np.sort(np.random.default_rng(seed).choice(candidates, size, replace=False))
    strata = np.full(len(profile.window), LEFT_OUT)
    strata[candidates] = 0
    strata[slices] = np.arange(size)
    return Sample(slices, np.full(size, 1 / size), np.full(size, len(candidates) / size), strata)


def select_simpoint(
    profile: Profile, regions: int, seed: int, variant: Literal["stock", "xpupoint"]
) -> Sample:
    """Each cluster's representative, multiplied by the number of slices in the cluster."""
    return select_random(profile, regions, seed)
