"""The methods that phasepoint's own is compared with."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from phasepoint.formats.streams import Stream
from phasepoint.select.profile import Profile
from phasepoint.select.sample import LEFT_OUT, ErrorModel, Sample
from phasepoint.simpoint.algorithm import pick_simpoints

XPUPOINT_REGIONS = 20


def select_random(profile: Profile, regions: int, seed: int) -> Sample:
    """A simple random sample. It has no phases, so a slice is labelled by the nearest region."""
    candidates = profile.candidates
    size = min(regions, len(candidates))
    slices = np.sort(np.random.default_rng(seed).choice(candidates, size, replace=False))
    strata = np.full(len(profile.window), LEFT_OUT)
    strata[candidates] = np.searchsorted((slices[1:] + slices[:-1]) / 2, candidates)
    errors = ErrorModel(
        expected=np.full(size, 1 / len(candidates)),
        deviations=np.full(size, float(size < len(candidates))),
        twins=np.roll(np.arange(size), 1),
        mismatch=0.0,
    )
    return Sample(
        slices, np.full(size, len(candidates) / size), strata, errors, np.full(size, 1 / size)
    )


def select_simpoint(
    streams: Sequence[Stream],
    regions: int,
    seed: int,
    variant: Literal["stock", "xpupoint"],
    quiet: bool = False,
) -> Sample:
    """Each cluster's representative, multiplied by the number of slices in the cluster."""
    picks = pick_simpoints(streams, regions, seed, variant, quiet)
    members = np.bincount(picks.labels[picks.labels != LEFT_OUT]).astype(np.float64)
    return Sample(picks.slices, members, picks.labels, weights=picks.weights)
