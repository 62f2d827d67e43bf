"""Where a simulator finds a barrier that ended a slice: at a call of the runtime's function."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from phasepoint.formats.markers import slices_by_marker, split_barrier
from phasepoint.formats.stamps import read_processes
from phasepoint.support.errors import InputError

Call = tuple[str | None, int | None]
"""A marker, and which of its calls."""


def locate_barriers(regions: Path, calls: Mapping[int, Call]) -> dict[int, Call]:
    """Each barrier becomes that function's address, and the last thread's call among all threads'.

    The counts are in the stamps of the profile, beside the regions file.
    """
    functions = {at: found[1] for at, (m, _) in calls.items() if (found := split_barrier(m or ""))}
    if not functions:
        return dict(calls)
    processes = read_processes(regions.with_name("profile"))
    first = [process for process in processes if len(process.stamps) and process.rank <= 0]
    slices = slices_by_marker(first[0].markers) if len(first) == 1 else {}
    if not all(
        0 < (calls[at][1] or 0) <= len(slices.get(calls[at][0] or "", ())) for at in functions
    ):
        raise InputError(
            f"{regions}: has regions that end at barriers, whose counts are in the profile of one "
            "process. Export the regions.csv in results/NAME/, beside that profile's folder."
        )
    counts = first[0].stamps["launch"].astype(np.int64)
    for function in set(functions.values()):
        rows = np.sort([n for m, own in slices.items() if m.endswith(f"@{function}") for n in own])
        # A stamp holds the count's low 32 bits.
        counts[rows] = np.rint(np.unwrap(counts[rows], period=2**32))
    return {
        at: (functions[at], int(counts[slices[marker][call - 1]]))
        if marker and call and at in functions
        else (marker, call)
        for at, (marker, call) in calls.items()
    }
