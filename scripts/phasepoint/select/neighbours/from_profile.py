"""Neighbouring launches for a profile's GPU time."""

from dataclasses import replace

import numpy as np

from phasepoint.formats.metrics import is_gpu_metric, is_time
from phasepoint.formats.regions import Region
from phasepoint.select.neighbours.choose import Goal, choose, likest_regions
from phasepoint.select.neighbours.kinds import find_kinds
from phasepoint.select.neighbours.options import warn_if_poor
from phasepoint.select.partition import Integers
from phasepoint.select.profile import Profile, is_gpu
from phasepoint.select.sample import LEFT_OUT, Sample, describe_regions

LEAST_LAUNCHES = 1000
"""In a shorter run, warm-up leaves little to gain, and the stratified method is more exact."""


def timed_launches(profile: Profile) -> Integers:
    """The window's slices with GPU time. Empty unless that is the metric, and markers name them."""
    metric = profile.metric or ""
    known = profile.pilots is not None and profile.run_markers is not None
    if not (known and is_gpu_metric(metric) and is_time(metric)):
        return np.zeros(0, np.int64)
    return np.flatnonzero(np.all(profile.pilots, axis=0))


def select_from_profile(profile: Profile, goal: Goal) -> tuple[list[Region], Integers]:
    """The regions, and for each slice of the window the one that it is like."""
    assert profile.pilots is not None
    launches = timed_launches(profile)
    on_gpu = [is_gpu(stream.name) for stream in profile.streams]
    counts = profile.instructions[on_gpu if any(on_gpu) else slice(None)][:, launches]
    kinds = find_kinds(
        profile.marker_ids[launches], counts.sum(axis=0), profile.pilots[:, launches]
    )
    choice = choose(kinds, goal, [row for row in counts if row.any()])
    warn_if_poor(choice, goal)
    firsts, lasts = launches[np.array([(r.first_slice, r.last_slice) for r in choice.regions]).T]
    labels = np.full(len(profile.window), LEFT_OUT)
    labels[profile.candidates] = max(choice.regions, key=lambda region: region.weight).region
    labels[launches] = likest_regions(kinds, choice.regions)
    multipliers = np.array([region.multiplier for region in choice.regions])
    sample = Sample(firsts, multipliers, labels, lengths=lasts - firsts + 1)
    pilots = sample.totals(profile.pilots).mean(axis=0).tolist()
    columns = ("expected", "deviation", "mismatch", "kind_mismatch", "mix")
    return [
        replace(region, pilot=pilot, **{column: getattr(chosen, column) for column in columns})
        for region, chosen, pilot in zip(
            describe_regions(sample, profile), choice.regions, pilots, strict=True
        )
    ], labels
