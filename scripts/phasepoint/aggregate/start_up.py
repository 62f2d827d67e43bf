"""Where a run settles, after a start-up that tunes or that differs from run to run."""

import re

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.differences import MOST_UNMATCHED

LEAST_SETTLED_SHARE, LEAST_SETTLED_SLICES = 1 / 3, 30
"""What follows start-up must hold this much of the time or of the slices, and this many slices."""
_FEWEST_TRIALS, _LEAST_TRIED_SHARE = 5, 0.8

# XLA, and so JAX and TensorFlow, times and checks each trial with kernels that it has for no other.
_TUNER_KERNEL = re.compile(
    r"redzone_checker|stream_executor.*(?:DelayKernel|Redzone)|xla_(?:fp|bf|int)\w*_comparison"
)


def after_odd_slices(odd: NDArray[np.float64]) -> int:
    """The first slice from which odd ones stay rare. A few late ones do not move it."""
    excess = np.cumsum(odd - MOST_UNMATCHED)
    last = int(np.argmax(excess))
    return last + 1 if excess[last] > 0 else 0


def after_known_tuner(names: list[str], markers: NDArray[np.int64]) -> int:
    """For a tuner that launches the same kernels in every run. 0 if there is none."""
    tuning = np.array([bool(_TUNER_KERNEL.search(name)) for name in names])
    start = after_odd_slices(tuning[markers] * 1.0) if tuning.any() else 0
    return start * (len(markers) - start >= LEAST_SETTLED_SLICES)


def after_timed_trials(markers: NDArray[np.int64], stopwatch: NDArray[np.int64]) -> int:
    """For a tuner that times kernels, drops most of them and goes on with the rest. Or 0.

    `stopwatch` is 1 for each slice after which the program asked how long its kernels took.
    """
    latest = min((1 - LEAST_SETTLED_SHARE) * len(markers), len(markers) - LEAST_SETTLED_SLICES)
    reads = np.flatnonzero(stopwatch[: max(int(latest), 0)])
    lasts = np.zeros(markers.max() + 1, np.int64)
    lasts[markers] = np.arange(len(markers))
    # The readings that ended a trial in which some kernel ran for the last time.
    verdicts = np.unique(np.searchsorted(reads, lasts))
    verdicts = verdicts[verdicts < len(reads)]
    if len(verdicts) < _FEWEST_TRIALS:
        return 0
    start = int(reads[verdicts[-1]]) + 1
    # A benchmark times one kernel after another too, but does not go back to any.
    was_tried = np.bincount(markers[:start], minlength=len(lasts)) > 0
    return start * bool(was_tried[markers[start:]].mean() >= _LEAST_TRIED_SHARE)
