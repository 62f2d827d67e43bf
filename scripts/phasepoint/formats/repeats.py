"""Tell repeated runs, which are averaged, from runs of different designs, which must not be."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.column_kinds import is_clock_time
from phasepoint.support.errors import InputError, warn

Floats = NDArray[np.float64]

# The factors by which runs may differ (docs/results.md has what real ones do).
SIMULATED = 1.02
COUNTED = 1.08
TIMED = 1.5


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


def _timed_by_pipeline(paths: Sequence[Path]) -> bool:
    """One workload's timing runs are repeats, however busy the machine was."""
    folder, *others = {path.resolve().parent for path in paths}
    return not others and folder.name == "timing" and folder.with_name("workload.json").is_file()


def unlike_runs(paths: Sequence[Path], name: str, shares: Floats, limit: float) -> str | None:
    """Says which two differ by more than `limit`. `shares` has a row for each, to be summed."""
    if len(shares) == 1 or _timed_by_pipeline(paths):
        return None
    if limit == SIMULATED:
        # Regions that change in opposite directions must not cancel.
        levels = shares[0].sum() + np.abs(shares - shares[0]).sum(axis=1)
    else:
        levels = _typical_ratios(shares) if limit == TIMED else shares.sum(axis=1)
    order = np.argsort(levels)
    # Many timed runs spread widely, so there only a gap between them tells.
    for one, other in pairwise(order) if limit == TIMED else [(order[0], order[-1])]:
        if levels[other] > limit * levels[one]:
            return (
                f"{paths[one]} and {paths[other]} measure the same work, but give {name} totals "
                f"of {shares[one].sum():.6g} and {shares[other].sum():.6g}, and differ by more "
                "than repeated runs do."
            )
    return None


def check_whole_runs(paths: Sequence[Path], name: str, runs: Floats) -> None:
    """For pilots and scoring runs, which have a column for each slice."""
    timed = is_clock_time(name)
    if not (fault := unlike_runs(paths, name, runs, TIMED if timed else COUNTED)):
        return
    if not timed:
        raise OtherDesignError(
            f"{fault} Give one design's files at a time, or add --repeats if that is what they are."
        )
    # A busy machine does this too, and selection and the score both measure that noise.
    warn(f"{fault} They are taken for runs of one program on one, very noisy, machine.")
