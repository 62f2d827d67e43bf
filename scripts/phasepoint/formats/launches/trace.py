"""A run's kernel launches, whichever tool recorded them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.tables import MAX_ROWS
from phasepoint.support.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

METRIC = "gpu_ns"
_LONGEST_NS = 1e15


@dataclass(frozen=True)
class Trace:
    """Each array has an entry for each launch. A launch is a slice."""

    path: Path
    source: str
    """The format, in words."""
    names: Sequence[str]
    kernels: Integers
    """Places in `names`."""
    threads: Floats
    """In the whole grid; 1 where the trace does not say."""
    times: Floats
    """In nanoseconds."""
    devices: dict[str, slice] = field(default_factory=dict)
    """The launches of each GPU of each process, which come in turn. Empty if there is only one."""
    copies_ns: float | None = None
    """The time of copies and fills, which are not slices, if the trace has any."""
    starts_late: bool = False
    """Whether the program may have launched kernels before the trace began."""
    in_graph: NDArray[np.bool_] | None = None
    """Which launches share the host's call with another, if the trace numbers those calls."""

    def __len__(self) -> int:
        return len(self.kernels)

    def markers(self) -> list[str]:
        return list(map(self.names.__getitem__, self.kernels.tolist()))


def refuse_too_many(path: Path, launches: int) -> None:
    if launches > MAX_ROWS:
        raise InputError(f"{path}: has more than the {MAX_ROWS:,} launches that can be read.")


def _check_times(trace: Trace) -> None:
    wrong = np.flatnonzero(~((trace.times > 0) & (trace.times < _LONGEST_NS)))
    if len(wrong):
        others = f", and {len(wrong) - 1:,} more are like it" if len(wrong) > 1 else ""
        raise InputError(
            f"{trace.path}: launch {wrong[0]}, of {trace.names[trace.kernels[wrong[0]]][:80]}, "
            f"takes {trace.times[wrong[0]]:g} ns{others}. A tracer writes that when it has lost "
            "a launch's time. Trace the program again."
        )


def in_launch_order(
    trace: Trace,
    keys: Sequence[NDArray[Any]],
    devices: Integers,
    labels: Sequence[str],
    calls: NDArray[Any] | None = None,
) -> Trace:
    """Sorted by device and then by `keys`, checked, and with kernels numbered as they come.

    GPU tools count launches in the order of the host's calls. It is the same in every run, unlike
    the order in which kernels of several streams start. `devices` are places in `labels`.
    """
    if not len(trace):
        raise InputError(f"{trace.path}: has no kernel launches. Trace a run that uses the GPU.")
    order = np.lexsort([*reversed(keys), devices])
    # Two entries may have one name, as when two modules hold the same kernel.
    alike, names = pd.factorize(np.array([" ".join(n.split()) for n in trace.names], dtype=object))
    kernels, used = pd.factorize(alike[trace.kernels[order]])
    ends = np.r_[0, np.cumsum(np.bincount(devices))].tolist()
    rows = {labels[at]: slice(*ends[at : at + 2]) for at in np.unique(devices).tolist()}
    trace = replace(
        trace,
        names=names[used].tolist(),
        kernels=kernels,
        threads=np.maximum(trace.threads[order], 1),
        times=trace.times[order],
        devices=rows if len(rows) > 1 else {},
    )
    _check_times(trace)
    if calls is None:
        return trace
    shared = (np.diff(calls[order]) == 0) & (np.diff(devices[order]) == 0) & (calls[order][1:] > 0)
    return replace(trace, in_graph=np.r_[False, shared] | np.r_[shared, False])


def label_devices(gpus: NDArray[Any], processes: NDArray[Any]) -> tuple[Integers, list[str]]:
    """A GPU goes by its number. If processes share one, GPU 0 is 0.0, 0.1 and so on, by pid."""
    gpu_codes, gpu_names = pd.factorize(gpus, sort=True)
    process_codes, pids = pd.factorize(processes, sort=True)
    devices, pairs = pd.factorize(gpu_codes * len(pids) + process_codes, sort=True)
    owners = (pairs // max(len(pids), 1)).tolist()
    return devices, [
        f"{gpu_names[gpu]}" + f".{owners[:at].count(gpu)}" * (owners.count(gpu) > 1)
        for at, gpu in enumerate(owners)
    ]
