"""The log of Accel-Sim or GPGPU-Sim: a row for each kernel."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from phasepoint.formats.statistics import Columns, Measurements, Rows
from phasepoint.simulators.accel_sim.log import BY_STREAM, Log
from phasepoint.simulators.accel_sim.units import CYCLES, per_block
from phasepoint.support.errors import InputError

_ONE_AT_A_TIME = "Simulate with -gpgpu_concurrent_kernel_sm 0, which runs one kernel at a time."


def _printed(log: Log, lines: Iterator[str]) -> tuple[pd.DataFrame, list[list[int]]]:
    """A row for each block, and the kernels that it names."""
    columns, named = Columns(), []
    streams: dict[str, dict[str, float]] = {}
    sizes = [0]
    for number, block in enumerate(log.blocks(lines), 1):
        # Newer releases print only the stream whose kernel ended. The others stand as they were.
        for (stream, name), value in block.by_stream.items():
            streams.setdefault(name, {})[stream] = value
        columns.add(block.values | {name: sum(each.values()) for name, each in streams.items()})
        named.append([number] if block.uids is None else block.uids)
        sizes.append(len(block.values))
    if not any(sizes):
        raise InputError(
            f"{log.path}: no kernel was simulated to its end. Check that kernelslist.g names "
            "traces that exist, and that the tracer's kernel range matched a launch."
        )
    if not log.finished and sizes[-1] < sizes[-2]:
        raise InputError(f"{log.path}: the last kernel's statistics are cut short. Run it again.")
    return columns.table(), named


def _overlaps(path: Path, named: Sequence[Sequence[int]]) -> tuple[list[int], list[list[int]]]:
    """The blocks that hold kernels' work, and the kernels in groups that ran together.

    A block is printed as any kernel ends, and counts all work since the block before. So a group
    is over once there have been as many blocks as kernels.
    """
    kept: list[int] = []
    groups: list[list[int]] = []
    running: set[int] = set()
    blocks = 0
    for number, uids in enumerate(named):
        running.update(uids)
        if running:
            kept.append(number)
            blocks += 1
            if blocks == len(running):
                groups.append(sorted(running))
                running, blocks = set(), 0
    if running:
        raise InputError(
            f"{path}: {len(running)} kernels overlap, but the log has statistics for the end of "
            f"only {blocks}. {_ONE_AT_A_TIME}"
        )
    return kept, groups


def _launches(log: Log, groups: Sequence[Sequence[int]]) -> list[list[int]]:
    """The simulator numbers kernels as it loads them, whichever launches they were."""
    uids = [uid for group in groups for uid in group]
    if len(set(uids)) < len(uids) or not all(1 <= uid <= len(log.trace_ids) for uid in uids):
        raise InputError(
            f"{log.path}: its kernels do not match the traces it loaded. Keep one whole "
            "simulation in each file."
        )
    ids = pd.Index(log.trace_ids)
    if ids.has_duplicates:
        raise InputError(
            f"{log.path}: kernel id {ids[ids.duplicated()][0]} was simulated twice, perhaps from "
            "two CUDA contexts, so ids do not name the run's launches."
        )
    return [[log.trace_ids[uid - 1] - 1 for uid in group] for group in groups]


def read(path: Path, lines: Iterator[str]) -> Measurements:
    log = Log(path)
    printed, named = _printed(log, lines)
    table, kinds = per_block(path, printed, log.repeated)
    kept, groups = _overlaps(path, named)
    if log.trace_ids:
        groups = _launches(log, groups)
        index = pd.Index([launch for group in groups for launch in group], name="slice")
    elif len(groups) < len(kept):
        raise InputError(f"{path}: kernels overlap and share their statistics. {_ONE_AT_A_TIME}")
    else:
        index = pd.RangeIndex(len(kept))
    return Measurements(
        path,
        table.iloc[kept].set_axis(index).sort_index(),
        kinds,
        Rows.LAUNCHES,
        duration=CYCLES if CYCLES in table else None,
        zero_if_absent=BY_STREAM if log.finished else None,
        inseparable=[group for group in groups if len(group) > 1],
        simulated=True,
    )
