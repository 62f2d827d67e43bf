"""The log of Accel-Sim or GPGPU-Sim: a row for each kernel."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.formats.statistics import find_statistic
from phasepoint.support.errors import InputError

_TRACE = re.compile(r"Processing kernel .*kernel-(\d+)[^/]*$")
_STATISTIC = re.compile(r"\s*([A-Za-z][\w\[\] ]*?)\s*=\s*(-?(?:nan|inf|\d+\.?\d*(?:e[-+]?\d+)?))")
_PER_KERNEL = ("gpu_sim_cycle", "gpu_sim_insn", "gpu_ipc", "gpu_occupancy", "L2_BW")
_NOT_A_COUNT = re.compile(r"rate|ipc|occupancy|avg|average|util|bw|^max|^min", re.IGNORECASE)


def _kernels(
    path: Path, lines: Iterator[str], metrics: Sequence[str]
) -> tuple[list[dict[str, float]], list[int], dict[str, None]]:
    """Each kernel's statistics, the ids of the traces in loading order, and all the names seen."""
    kernels: list[dict[str, float]] = []
    trace_ids = []
    names: dict[str, None] = {}
    wanted = {"kernel_launch_uid", "gpu_sim_cycle", *(metric.casefold() for metric in metrics)}
    for count, line in enumerate(lines, 1):
        if trace := _TRACE.match(line):
            trace_ids.append(int(trace[1]))
        elif "break due to reaching the maximum" in line or "deadlock detected" in line:
            raise InputError(
                f"{path}, line {count}: the simulation stopped early ({line.strip()[:100]}), so "
                "its last kernel is incomplete. Run it to the end."
            )
        elif line.startswith("kernel_name"):
            kernels.append({})
        elif kernels and (statistic := _STATISTIC.match(line)):
            if not line.endswith("\n") and statistic[1].casefold() in wanted:
                raise InputError(f"{path}, line {count}: the log is cut short. Run it again.")
            names[statistic[1]] = None
            if statistic[1].casefold() in wanted:
                kernels[-1].setdefault(statistic[1], float(statistic[2]))
    return kernels, trace_ids, names


def _per_kernel(path: Path, name: str, values: "pd.Series[float]") -> "pd.Series[float]":
    """All but a few statistics run on from one kernel to the next."""
    if name in _PER_KERNEL:
        return values
    # A cache's breakdown leaves out counters that are still 0.
    totals = values.where(values.notna().cummax(), 0)
    steps = totals - totals.shift(fill_value=0)
    if _NOT_A_COUNT.search(name) or (steps < 0).any():
        raise InputError(
            f"{path}: {name} covers the simulation so far and is not a running count, so no "
            "kernel's own value follows from it. Use counts, as in gpu_sim_insn/gpu_sim_cycle."
        )
    return steps


def read(path: Path, lines: Iterator[str], metrics: Sequence[str]) -> pd.DataFrame:
    kernels, trace_ids, names = _kernels(path, lines, metrics)
    if not names:
        raise InputError(
            f"{path}: no kernel was simulated to its end. Check that kernelslist.g names traces "
            "that exist, and that the tracer's kernel range matched a launch."
        )
    found = pd.DataFrame(kernels, dtype=float)
    chosen = {metric: find_statistic(path, metric, names) for metric in metrics}
    values = pd.DataFrame({m: _per_kernel(path, name, found[name]) for m, name in chosen.items()})
    if trace_ids:
        # The simulator numbers kernels as it loads them, whichever launches they were.
        uids = found.get("kernel_launch_uid", pd.Series(np.arange(1, len(found) + 1)))
        if uids.duplicated().any() or not uids.between(1, len(trace_ids)).all():
            raise InputError(
                f"{path}: its kernels do not match the traces it loaded. Keep one whole "
                "simulation in each file."
            )
        values.index = pd.Index(np.array(trace_ids)[uids.astype(int) - 1] - 1, name="slice")
        if values.index.has_duplicates:
            raise InputError(
                f"{path}: kernel id {values.index[values.index.duplicated()][0] + 1} was simulated "
                "twice, perhaps from two CUDA contexts, so ids do not name the run's launches."
            )
    return values.sort_index()
