"""Tell repeated runs, which are averaged, from runs of different designs, which must not be."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from phasepoint.estimate.estimator import multipliers
from phasepoint.estimate.measured import Floats, Measured
from phasepoint.formats.column_kinds import is_clock_time
from phasepoint.formats.statistics import Measurements, Rows
from phasepoint.support.errors import InputError

# The factors by which runs may differ (docs/results.md has what real ones do).
_SIMULATED = 1.02
_COUNTED = 1.08
_TIMED = 1.5


class OtherDesignError(InputError):
    """It casts doubt on every metric of the files, not only the one in which it shows."""


def _typical_ratios(shares: Floats) -> Floats:
    """How much slower each run is in the regions that hold most of the work.

    A stall only adds time, and to few regions, while another design changes most of them.
    """
    quickest = shares.min(axis=0)
    if not (busy := quickest > 0).any():
        return np.asarray(shares.sum(axis=1))
    ratios, weights = shares[:, busy] / quickest[busy], quickest[busy]
    return np.asarray(np.quantile(ratios, 0.5, axis=1, weights=weights, method="inverted_cdf"))


def _timed_by_pipeline(files: Sequence[Measurements]) -> bool:
    """One workload's timing runs are repeats, however busy the machine was."""
    folder, *others = {file.path.resolve().parent for file in files}
    return not others and folder.name == "timing" and folder.with_name("workload.json").is_file()


def refuse_designs(measured: Measured, name: str, runs: Floats) -> None:
    """`runs` has a row for each run and a column for each region."""
    files = measured.files
    simulated = all(file.simulated for file in files)
    if len(runs) == 1 or _timed_by_pipeline(files) or (simulated and name.startswith("host")):
        return
    shares = runs * multipliers(measured.regions)
    if simulated:
        # Regions that change in opposite directions must not cancel.
        first = shares[0].sum()
        levels, limit = first + np.abs(shares - shares[0]).sum(axis=1), _SIMULATED
    elif any(f.rows is Rows.LAUNCHES or any(map(is_clock_time, f.kinds)) for f in files):
        levels, limit = _typical_ratios(shares), _TIMED
    else:
        levels, limit = shares.sum(axis=1), _COUNTED
    order = np.argsort(levels)
    # Many timed runs spread widely, so there only a gap between them tells.
    pairs = pairwise(order) if limit == _TIMED else [(order[0], order[-1])]
    for one, other in pairs:
        if levels[other] <= limit * levels[one]:
            continue
        paths = [measured.runs[run].parts[0].file.path for run in (one, other)]
        raise OtherDesignError(
            f"{paths[0]} and {paths[1]} measure the same regions, but give {name} totals of "
            f"{shares[one].sum():.6g} and {shares[other].sum():.6g}, and differ by more than "
            "repeated runs do. Extrapolate each design in a call of its own. If they are runs of "
            "one design on one machine, add --repeats."
        )
