"""Give each kernel of a CUDA graph a slice of its own, from the device's records of it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from phasepoint.formats.markers import is_graph
from phasepoint.formats.stamps import KERNEL_TIME, NAME_BITS, Process, Records, WorkKind
from phasepoint.support.errors import InputError

Ints = NDArray[np.int64]


def _in_order(kernels: Records, calls: Ints) -> Ints:
    """By launch, and within one by each node's usual start, since parallel branches race."""
    nodes, _ = pd.factorize(kernels["node"])
    starts = pd.Series(kernels["start"] - kernels["start"].min())
    offsets = (starts - starts.groupby(calls).transform("min")).to_numpy()
    usual = (np.bincount(nodes, offsets) / np.bincount(nodes))[nodes]
    # A loop in the graph runs its nodes again, and maybe not equally often in each launch.
    loops = np.bincount(calls, pd.Series(calls * (nodes.max() + 1) + nodes).duplicated()) > 0
    return np.lexsort((nodes, np.where(loops[calls], offsets, usual), calls))


def with_open_graphs(process: Process, place: str) -> Process:
    """The host's work before a graph goes with its first kernel, as does the launch's stamp."""
    names = process.stamps["tag"] & NAME_BITS
    graphs = np.flatnonzero(np.array([is_graph(name) for name in process.names], bool)[names])
    if not len(graphs):
        return process
    work = process.work
    found = pd.Index(process.stamps["launch"][graphs]).get_indexer(pd.Index(work["launch"]))
    inside = (found >= 0) & (work["tag"] >> 24 == WorkKind.KERNEL)
    kernels, calls = np.asarray(work[inside]), graphs[found[inside]]
    # A conditional graph may run no kernel at times, but one that never shows any hides them.
    if len(hidden := graphs[~np.isin(names[graphs], names[calls])]):
        raise InputError(
            f"{place}: the device gave no times for the kernels of "
            f"{process.names[names[hidden[0]]]}. Run it again, with no other profiler attached."
        )
    # A timing run has each kernel's time in a second file too.
    if np.isin(process.kernel_times["launch"], process.stamps["launch"][graphs]).sum() > len(calls):
        raise InputError(f"{place}: the records of its graphs are cut short. Run it again.")
    kernels = kernels[_in_order(kernels, calls)]
    sizes = np.ones(len(names), np.int64)
    sizes[graphs] = np.bincount(calls, minlength=len(names))[graphs]
    host_calls = np.repeat(np.arange(len(names)), sizes)
    stamps, opened = process.stamps[host_calls], np.isin(host_calls, graphs)
    stamps["tag"][opened] = stamps["tag"][opened] >> 24 << 24 | kernels["tag"] & NAME_BITS
    # Each becomes a launch with an id of its own.
    last_id = max(process.stamps["launch"].max(), work["launch"].max())
    stamps["launch"][opened] = kernels["launch"] = last_id + 1 + np.arange(len(kernels))
    times = np.rec.fromarrays([kernels["launch"], kernels["gpu_ns"]], KERNEL_TIME)
    return replace(
        process,
        stamps=stamps,
        kernel_times=np.concatenate([process.kernel_times, times]),
        work=np.concatenate([work[~inside], kernels]),
        unopened=process,
        host_calls=host_calls,
    )
