"""Lay another MPI rank's slices alongside those of the first rank."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.markers import slices_by_marker
from phasepoint.formats.stamps import COLLECTIVE_SOURCES

Times = NDArray[np.int64]


def pairing_keys(markers: Sequence[str], sources: NDArray[np.uint32]) -> list[str]:
    """Ranks can reach one collective from different code, but they reach them all in order."""
    collective = np.isin(sources, COLLECTIVE_SOURCES).tolist()
    return ["" if shared else name for name, shared in zip(markers, collective, strict=True)]


def align(keys: Sequence[str], ns: Times, first_keys: Sequence[str], first_ns: Times) -> Times:
    """For each of a rank's markers, the first rank's slice that gets the work before it.

    A marker that both pass equally often is paired call by call. The rest are placed by time
    between those pairs. Times count from each rank's start, since nodes have clocks of their own.
    """
    slices = np.full(len(keys), -1)
    first_calls = slices_by_marker(first_keys)
    for key, calls in slices_by_marker(keys).items():
        if len(calls) == len(first_calls.get(key, ())):
            slices[calls] = first_calls[key]
    paired = slices >= 0
    # Racing threads can put pairs out of order.
    in_order = np.maximum.accumulate(slices[paired])
    own, first = np.append(0, ns[paired]), np.append(0, first_ns[in_order])
    after_last_pair = np.maximum(ns - own[-1], 0)
    by_time = np.searchsorted(first_ns, np.interp(ns, own, first) + after_last_pair)
    return np.where(paired, slices, by_time)
