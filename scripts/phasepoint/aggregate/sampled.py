"""The CPU's stream of a native profile: each sample goes to the slice in which it was taken."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from phasepoint.aggregate.columns import COLUMNS
from phasepoint.aggregate.pooling import pooled_vectors
from phasepoint.aggregate.timeline import Timeline
from phasepoint.formats.samples import Samples
from phasepoint.formats.stamps import Process
from phasepoint.support.errors import InputError

UNSAMPLED = "(too short to sample)"


def _slices(
    taken: pd.DataFrame, processes: Sequence[Process], timeline: Timeline
) -> NDArray[np.int64]:
    """-1 before the run's first slice and after its last, as in a script around the program."""
    ns, ranks = taken["ns"].to_numpy(), taken["rank"].to_numpy()
    slices = np.searchsorted(timeline.stamps["wall_ns"], ns) - 1
    slices[slices == len(timeline.markers)] = -1
    # Another rank may be on another node, with another clock.
    leaders = {process.token for process in timeline.leaders}
    for process in processes:
        if len(process.stamps) and process.token not in leaders:
            own = ranks == process.rank
            passed = np.searchsorted(process.stamps["wall_ns"], ns[own])
            slices[own] = timeline.slices_of[process.token][passed]
    return slices


def sampled_stream(
    samples: Samples, processes: Sequence[Process], timeline: Timeline
) -> tuple[csr_array, pd.DataFrame, float]:
    """The vectors, their columns, and the share of the work that lies outside the slices."""
    slices = _slices(samples.taken, processes, timeline)
    taken, slices = samples.taken[slices >= 0], slices[slices >= 0]
    if taken.empty:
        raise InputError(
            "The native profile is empty: no sample fell in a process that passed markers. Give "
            "the program a larger input, or set `cpu_profiler: valgrind`."
        )
    shape = (len(timeline.markers), len(samples.pieces))
    hits, weights = (
        csr_array((values, (slices, taken["piece"])), shape=shape, dtype=np.float64)
        for values in (np.ones(len(taken)), taken["weight"])
    )
    durations = np.diff(timeline.stamps["wall_ns"]).astype(np.float64)
    vectors = pooled_vectors(hits, weights, timeline.markers, durations)
    unsampled = pd.DataFrame({"module": [""], "function": UNSAMPLED, "offset": 0})
    table = pd.concat([samples.pieces, unsampled], ignore_index=True)
    left_out = 1 - taken["weight"].sum() / samples.taken["weight"].sum()
    return vectors, table.assign(rank=0, instructions=0)[COLUMNS], float(left_out)
