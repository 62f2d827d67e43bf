"""How far back a simulation of real launches must start, for a region to find its data."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from phasepoint.simulators.accel_sim.caches import Record
from phasepoint.simulators.accel_sim.history import LINE_BYTES, REACH
from phasepoint.simulators.accel_sim.scan import scan

LARGEST_L2_BYTES = 64 << 20


def reaches(
    traces: Sequence[Path], regions: Iterable[range], l2_bytes: int = LARGEST_L2_BYTES
) -> Iterator[range]:
    """Each region, from the earliest launch that was the last to use one of its sectors."""
    record = Record(REACH * l2_bytes // LINE_BYTES)
    starts: list[int] = []

    def run_until(launch: int) -> None:
        for trace in traces[len(starts) : launch]:
            starts.append(record.now)
            scan(trace, record.use)

    for region in sorted(filter(None, regions), key=lambda region: region.start):
        run_until(region.start)
        start, places = record.now, record.used_after(0)
        lines, times = record.lines[places], record.times[places].max(axis=1)
        run_until(region.stop)
        own = record.used_after(start)
        _, known, now = np.intersect1d(lines, record.lines[own], return_indices=True)
        needed = times[known][record.times[own[now]].max(axis=1) > start]
        if len(known) < len(own) and len(lines) == record.kept:
            # What an earlier region left of its other lines must be pushed out, as in the run.
            needed = np.append(needed, times[0].max())
        earliest = needed[needed > 0].min(initial=start + 1)
        yield range(min(int(np.searchsorted(starts, earliest)) - 1, region.start), region.stop)
