"""Traces of kernel launches that other tools have made (docs/launches.md)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.formats.launches import kineto, nsight_sqlite
from phasepoint.formats.launches.columns import likeliest_header
from phasepoint.formats.launches.table import read_launch_table
from phasepoint.formats.launches.trace import Floats, Trace
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_bytes

_NSIGHT_REPORT = b"NVIDIA Tegra Profiler Report"


def read_trace(path: Path) -> Trace:
    """Its content tells the format, and not its name."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is a folder or a pipe. Give the trace's own file.")
    with open_bytes(path) as file:
        start = file.read(4096)
    if start.startswith(_NSIGHT_REPORT) or path.suffix in (".nsys-rep", ".qdrep"):
        raise InputError(
            f"{path}: is in Nsight Systems' own format. Convert it: `nsys export --type sqlite`."
        )
    if start.startswith(nsight_sqlite.SIGNATURE):
        return nsight_sqlite.read_sqlite(path)
    return kineto.read_kineto(path) if kineto.SIGNATURE.match(start) else read_launch_table(path)


def is_trace(head: Sequence[str]) -> bool:
    """Whether a file of measurements that starts with these lines is one for `read_trace`."""
    start = "".join(line[:100] for line in head[:5]).encode()
    if start.startswith(nsight_sqlite.SIGNATURE) or kineto.SIGNATURE.match(start):
        return True
    if not (header := likeliest_header(head)) or not header.has_times:
        return False
    says_rows = {name.strip(" #").casefold() for name in header.names} & {"slice", "region"}
    return "kernel" in header.places and not says_rows


def check_regions(trace: Trace, regions: Sequence[Region]) -> None:
    """Refuse a trace whose launches are not the regions' slices."""
    remedy = "Give a whole trace of the same program and input, made by the same tool."
    if (expected := regions[0].trace_launches) not in (None, len(trace)):
        raise InputError(
            f"{trace.path}: has {len(trace):,} launches, but the regions were selected from "
            f"{expected:,}. {remedy}"
        )
    for region in regions:
        ends = {region.first_slice - 1: region.start_marker, region.last_slice: region.end_marker}
        for launch, name in ends.items():
            found = trace.names[trace.kernels[launch]] if 0 <= launch < len(trace) else "missing"
            if name not in (None, found):
                raise InputError(
                    f"{trace.path}: launch {launch} is {found[:80]}, but region {region.region} "
                    f"has {str(name)[:80]} there. {remedy}"
                )


def times_as_in(first: Trace, other: Trace) -> Floats:
    """The other run's times in the first one's order, which differs where threads race."""
    if other is first:
        return first.times
    kernels = pd.Index(first.names).get_indexer(pd.Index(other.names))[other.kernels]
    if np.array_equal(kernels, first.kernels):
        return other.times
    ours, theirs = (
        np.bincount(k + 1, minlength=len(first.names) + 1) for k in (first.kernels, kernels)
    )
    if len(wrong := np.flatnonzero(ours != theirs)):
        name = first.names[wrong[0] - 1] if wrong[0] else other.names[other.kernels[kernels < 0][0]]
        calls = [
            int(np.sum(t.kernels == t.names.index(name))) if name in t.names else 0
            for t in (other, first)
        ]
        raise InputError(
            f"{other.path}: has {len(other):,} launches, {calls[0]:,} of them of {name[:80]}, but "
            f"{first.path} has {len(first):,} and {calls[1]:,}. One is cut short, or they are not "
            "of one program and input, traced by one tool."
        )
    times = np.empty(len(first))
    for rows in first.devices.values() or [slice(None)]:
        ours, theirs = (np.argsort(k[rows], kind="stable") for k in (first.kernels, kernels))
        times[rows][ours] = other.times[rows][theirs]
    return times
