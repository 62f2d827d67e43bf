"""A workload's profile: each kernel's share of it, and what faster kernels would save."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.companions.optimize.timer import is_launch_of
from phasepoint.estimate.estimator import multipliers, region_totals
from phasepoint.formats.markers import read_markers
from phasepoint.formats.regions import Region, read_regions
from phasepoint.simulators.measurements import read_measurements
from phasepoint.support.errors import InputError


@dataclass(frozen=True)
class Profile:
    markers: list[str]
    regions: list[Region]
    gpu_ns: NDArray[np.float64]
    """Of each slice, averaged over the timing runs."""

    def _launches(self, kernel: str) -> NDArray[np.bool_]:
        matching = {marker for marker in set(self.markers) if is_launch_of(kernel, marker)}
        return np.array([marker in matching for marker in self.markers])

    def _extrapolate(self, slices: NDArray[np.float64]) -> float:
        return float(multipliers(self.regions) @ region_totals(self.regions, slices))

    @property
    def estimate_ns(self) -> float:
        return self._extrapolate(self.gpu_ns)

    def share(self, kernel: str) -> float:
        """Of all GPU time, counted over every slice: a rare kernel may be in no region."""
        return float(np.nansum(self.gpu_ns[self._launches(kernel)]) / np.nansum(self.gpu_ns))

    def saving_ns(self, speedups: Mapping[str, float]) -> float:
        """The estimate as it is, less the estimate with these kernels' slices shortened."""
        shortened = self.gpu_ns.copy()
        for kernel, speedup in speedups.items():
            shortened[self._launches(kernel)] /= speedup
        return self.estimate_ns - self._extrapolate(shortened)


def read_profile(folder: Path) -> Profile:
    regions_file, runs = folder / "gpu_ns/regions.csv", sorted(folder.glob("timing/run*.csv"))
    if not regions_file.is_file() or not runs:
        raise InputError(
            f"{folder}: has no gpu_ns/regions.csv or no timing/run*.csv. "
            "Give results/NAME of a CUDA workload whose report has been built."
        )
    markers, regions = read_markers(folder / "markers.txt"), read_regions(regions_file)
    tables = [read_measurements(run, ["gpu_ns"])["gpu_ns"] for run in runs]
    gpu_ns = np.mean([table.reindex(range(len(markers))) for table in tables], axis=0)
    profile = Profile(markers, regions, gpu_ns)
    if max(region.last_slice for region in regions) >= len(markers) or not profile.estimate_ns > 0:
        raise InputError(
            f"{folder}: the markers, regions and timing runs do not cover the same slices, or "
            "hold no GPU time. Build the workload's report again."
        )
    return profile
