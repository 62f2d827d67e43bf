"""Recognise a profile that was cut at fixed instruction counts, as gem5's exports need."""

from collections.abc import Sequence

import numpy as np

from phasepoint.formats.markers import INTERVAL
from phasepoint.select.partition import Floats

_SLACK = 0.01
"""An interval ends with a basic block, so its length is only close to the one asked for."""


def fixed_interval(lengths: Floats, markers: Sequence[str] | None) -> int | None:
    """The length that the profiler was asked to cut slices at, if it was asked for one."""
    if markers is not None and (markers[0] != INTERVAL or set(markers[:-1]) != {INTERVAL}):
        return None
    whole = lengths[lengths > 0]
    if len(whole) > 1 and (markers is not None or whole[-1] < whole[:-1].min()):
        whole = whole[:-1]
    if not len(whole):
        return None
    mean = float(whole.mean())
    if markers is None and np.abs(whole - mean).max() > _SLACK * mean:
        return None
    slack = float(np.ptp(whole))
    # People ask for round numbers: take the roundest that the lengths allow.
    decimals = [round(mean, -digits) for digits in range(int(np.log10(mean)), -1, -1)]
    guesses = [*decimals[:2], 2 ** round(np.log2(mean)), *decimals[2:]]
    return int(next((guess for guess in guesses if abs(guess - mean) <= slack), decimals[-1]))
