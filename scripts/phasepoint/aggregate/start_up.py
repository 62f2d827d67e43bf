"""Where a run settles, after a start-up that tunes or that differs from run to run."""

import re

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.differences import MOST_UNMATCHED

LEAST_SETTLED_SHARE, LEAST_SETTLED_SLICES = 1 / 3, 30
"""What follows start-up must hold this much of the time or of the slices, and this many slices."""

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
