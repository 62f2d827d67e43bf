"""A region's capture: the trace of its launch, and what the run did to memory before it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from phasepoint.formats.reuse import Counts
from phasepoint.simulators.accel_sim.caches import Record
from phasepoint.simulators.accel_sim.history import LINE_BYTES, REACH, History, write_history
from phasepoint.simulators.accel_sim.kernels_list import Copy, Step, read_list
from phasepoint.simulators.accel_sim.scan import scan
from phasepoint.support.files import atomic_directory


def _latest_copies(times: Mapping[Copy, int], most_bytes: int) -> Counts:
    rows = []
    for copy, time in reversed(list(times.items())):
        if most_bytes <= 0:
            break
        rows.append((time, *copy))
        most_bytes -= copy.size
    return np.array(rows[::-1], np.int64).reshape(-1, 3)


def histories(
    steps: Sequence[Step], first: int, wanted: Collection[int], l2_bytes: int
) -> Iterator[tuple[int, History]]:
    """Of the wanted launches, in one pass. The steps hold every launch from number `first` on."""
    record = Record(REACH * l2_bytes // LINE_BYTES)
    copies: dict[Copy, int] = {}
    number, last, partial = first - 1, max(wanted), False
    for step in steps:
        if isinstance(step, Copy):
            copies.pop(step, None)
            copies[step] = record.now
            continue
        number += 1
        if number not in wanted:
            partial |= scan(step, record.use).bulk_copies
            continue
        start, places = record.now, record.used_after(0)
        lines, times, words = record.lines[places], record.times[places], record.words[places]
        launch = scan(step, record.use)
        partial |= launch.bulk_copies
        own = record.used_after(start)
        fresh = own[~np.isin(record.lines[own], lines)]
        only_read = record.words[fresh, 0] & ~record.words[fresh, 1] != 0
        history = History(
            lines,
            times,
            words,
            _latest_copies(copies, REACH * l2_bytes),
            shared=np.isin(lines, record.lines[own]).astype(np.int64),
            fresh_lines=len(fresh),
            unknown_lines=int(only_read.sum()) if first else 0,
            partial=partial,
            lanes=launch.lanes,
            binary_version=launch.header.binary_version,
            stream=launch.header.stream,
        )
        yield number, history
        if number == last:
            return


def from_trace(trace: Path, wanted: Mapping[int, Path], l2_bytes: int) -> None:
    """The launch's own trace stays where the user has it."""
    for number, history in histories(read_list(trace), 0, wanted, l2_bytes):
        with atomic_directory(wanted[number]) as folder:
            write_history(folder, history)
