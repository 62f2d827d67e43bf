"""What every method returns, and how it becomes regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.core.markers import call_counts
from phasepoint.core.regions import Region
from phasepoint.selection.profile import Profile

LEFT_OUT = -1


@dataclass(frozen=True)
class Sample:
    """One slice for each stratum. Slices are numbered from the start of the window."""

    slices: NDArray[np.int64]
    weights: NDArray[np.float64]
    multipliers: NDArray[np.float64]
    strata: NDArray[np.int64]
    """For each slice of the window, the position in `slices` of the one that stands for it."""
    deviations: NDArray[np.float64] | None = None

    def in_run_order(self) -> "Sample":
        order = np.argsort(self.slices)
        ranks = np.append(np.argsort(order), LEFT_OUT)
        return Sample(
            self.slices[order],
            self.weights[order],
            self.multipliers[order],
            ranks[self.strata],
            None if self.deviations is None else self.deviations[order],
        )


def bare_regions(sample: Sample, first_slice: int) -> list[Region]:
    """Regions with only the columns that an estimate needs."""
    return [
        Region(number, at, at, float(sample.weights[number]), float(sample.multipliers[number]))
        for number, at in enumerate((sample.slices + first_slice).tolist())
    ]


def nominal_interval(lengths: NDArray[np.float64]) -> int | None:
    """The length that a profiler was asked to cut slices at, if it was asked for one."""
    whole = lengths[:-1] if len(lengths) > 1 and lengths[-1] < lengths[:-1].min() else lengths
    mean = float(whole.mean())
    slack = float(np.abs(whole - mean).max())
    if mean < 1 or slack > 0.01 * mean:
        return None
    if slack == 0:
        return round(mean)
    return round(mean)


def describe_regions(sample: Sample, profile: Profile) -> list[Region]:
    """Regions with all that exporters and the interval need."""
    markers = profile.run_markers
    calls = call_counts(markers or [])
    lengths = profile.run_streams[0].instructions()
    interval = nominal_interval(lengths)
    members = np.bincount(sample.strata[sample.strata != LEFT_OUT], minlength=len(sample.slices))
    regions = []
    for bare in bare_regions(sample, profile.window.first_slice):
        number, at = bare.region, bare.first_slice
        known = vars(bare) | {
            "metric": profile.metric,
            "first_instruction": int(np.rint(lengths[:at]).astype(np.uint64).sum()),
            "instructions": round(lengths[at]),
            "interval": interval,
            "stratum_slices": int(members[number]),
            "host_only": int(profile.host_only[at]),
        }
        if markers:
            known |= {"end_marker": markers[at], "end_count": calls[at]}
        if markers and at > 0:
            known |= {"start_marker": markers[at - 1], "start_count": calls[at - 1]}
        if profile.pilots is not None:
            known["pilot"] = float(profile.pilots[:, sample.slices[number]].mean())
        if sample.deviations is not None:
            known["deviation"] = float(sample.deviations[number])
        regions.append(Region(**known))
    return regions
