"""How far an estimate may move because the regions were captured in a run of another length.

Such a run reaches the chosen instruction counts a few slices early or late, so its regions are the
neighbours of those that were chosen. The profile's events show what that does: they are fitted to
the regions' measurements, and the regions are then moved along the fit.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from phasepoint.estimate.estimator import Floats, multipliers
from phasepoint.estimate.paired import Sample
from phasepoint.formats.regions import Region

# Only the runs' totals are known. On the way, one may be ahead or behind, and by more.
_SHIFTS = np.linspace(-2, 2, 17)


class Drift:
    def __init__(self, regions: Sequence[Region], slices_off: Floats, events: Floats) -> None:
        """`slices_off` is by how many slices each region's run differed from the profile.

        `events` has a row for each slice of the profile.
        """
        self._scale = multipliers(regions)
        chosen = np.array([region.first_slice for region in regions])
        places = chosen + np.outer(_SHIFTS, slices_off)
        self._chosen = events[chosen]
        self._moved = np.stack([np.interp(places, range(len(events)), e) for e in events.T], -1)

    def _shifted(self, measured: Floats) -> Floats:
        size = np.abs(self._chosen).max(axis=0).clip(min=1)
        rates = nnls(self._chosen / size, measured, maxiter=1000)[0] / size
        total = self._scale @ self._chosen @ rates
        return np.asarray((self._moved @ rates) @ self._scale / total - 1 if total else 0 * _SHIFTS)

    def changes(self, sample: Sample) -> Floats:
        """For each shift, that of the metric's estimate, as a share."""
        above, *below = (self._shifted(side.mean(axis=0)) for side in sample.sides())
        return above - sum(below)


def reach(changes: Floats) -> float:
    """How far a shift of unknown size moves the estimate, 19 times in 20."""
    return float(1.96 * np.sqrt(np.mean(changes**2)))
