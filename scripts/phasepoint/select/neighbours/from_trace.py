"""`select --launches`: regions from traces that other tools have made."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from phasepoint.formats.launches import read_trace, times_as_in
from phasepoint.formats.launches.trace import METRIC, Trace
from phasepoint.formats.metrics import refuse_repeats
from phasepoint.formats.regions import Region
from phasepoint.formats.repeats import check_whole_runs
from phasepoint.select.neighbours.choose import Choice, choose, likest_regions
from phasepoint.select.neighbours.kinds import find_kinds
from phasepoint.select.neighbours.options import goal_of, warn_if_poor
from phasepoint.select.partition import Floats
from phasepoint.select.selected import Selected
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn
from phasepoint.support.pages import duration

_FOR_VECTORS = ("vectors", "stream", "markers", "window", "pilot", "target_error")


def add_trace_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launches",
        type=Path,
        nargs="+",
        action="extend",
        metavar="TRACE",
        help="in place of vectors: a trace of Nsight Systems, PyTorch's profiler or rocprof, or a "
        "table of kernel and gpu_ns; each file is one pilot",
    )
    parser.add_argument(
        "--device", metavar="GPU", help="of a trace with several, select from this one only"
    )
    parser.add_argument(
        "--launches-before",
        type=count,
        metavar="N",
        help="how many kernels the program launches before the trace begins, for the exports",
    )


def _refuse_other_inputs(args: argparse.Namespace) -> None:
    if given := next((name for name in _FOR_VECTORS if getattr(args, name)), None):
        raise InputError(f"--{given.replace('_', '-')} does not go with --launches. Leave one out.")
    if args.method not in ("default", "neighbours"):
        raise InputError(f"--method {args.method} needs --vectors, not --launches.")
    if args.metric not in (None, METRIC):
        raise InputError(f"--metric {args.metric}: a trace of launches measures only {METRIC}.")
    refuse_repeats(args.launches, "--launches")


def _rows(trace: Trace, device: str | None) -> slice:
    if device is None:
        return slice(0, len(trace))
    if device not in trace.devices:
        has = f"GPUs {', '.join(trace.devices)}" if trace.devices else "one GPU, so leave it out"
        raise InputError(f"--device {device}: {trace.path} has {has}.")
    return trace.devices[device]


def _call(trace: Trace, first: int, launch: int) -> tuple[str, int]:
    """Its kernel, and which of that kernel's calls it is since `first`."""
    kernel = trace.kernels[launch]
    return trace.names[kernel], int(np.count_nonzero(trace.kernels[first : launch + 1] == kernel))


def _placed(
    region: Region, trace: Trace, rows: slice, pilots: Floats, args: argparse.Namespace
) -> Region:
    """Numbered as in the whole trace, with all that exporters need."""
    first, last = region.first_slice + rows.start, region.last_slice + rows.start
    device = next((name for name, own in trace.devices.items() if first < own.stop), None)
    end_marker, end_count = _call(trace, rows.start, last)
    start = _call(trace, rows.start, first - 1) if region.first_slice else (None, None)
    several = device is not None and args.device is None
    return replace(
        region,
        first_slice=first,
        last_slice=last,
        start_marker=start[0],
        start_count=start[1],
        end_marker=end_marker,
        end_count=end_count,
        metric=METRIC,
        host_only=0,
        other_markers=0,
        graph_launches=0,
        graph_kernels=None
        if trace.in_graph is None
        else int(trace.in_graph[rows.start : last + 1].sum()),
        launches=region.slices,
        end_passes=int(np.sum(trace.kernels[first : last + 1] == trace.kernels[last])),
        pilot=float(pilots[:, region.rows].sum(axis=1).mean()),
        device=device,
        trace_launches=len(trace),
        first_launch=None if several else region.first_slice + (args.launches_before or 0),
        late_trace=int(trace.starts_late and args.launches_before is None),
    )


def _summary(trace: Trace, rows: slice, choice: Choice, warmup: int) -> str:
    kernels = np.count_nonzero(np.bincount(trace.kernels[rows]))
    held = sum(region.slices for region in choice.regions)
    lines = [
        f"{trace.path}: {rows.stop - rows.start:,} launches of {kernels:,} kernels, "
        f"{duration(trace.times[rows].sum())} of GPU time.",
        f"{len(choice.regions)} regions hold {held:,} launches, in {choice.stretches} stretches. "
        f"With {warmup} launches of warm-up, the net speed-up is {choice.net_speedup:,.1f}×.",
    ]
    if trace.copies_ns:
        lines.append(f"Copies and fills take another {duration(trace.copies_ns)}, not sampled.")
    return "\n".join(lines)


def select_from_traces(args: argparse.Namespace) -> Selected:
    _refuse_other_inputs(args)
    trace = read_trace(args.launches[0])
    rows = _rows(trace, args.device)
    others = [times_as_in(trace, read_trace(path))[rows] for path in args.launches[1:]]
    pilots = np.array([trace.times[rows], *others])
    if not args.repeats:
        check_whole_runs(args.launches, METRIC, pilots)
    if trace.devices and args.device is None:
        warn(
            f"{trace.path}: has GPUs {', '.join(trace.devices)}, and the regions stand for the sum "
            "of their times. For an export, select with --device."
        )
    kinds, goal = find_kinds(trace.kernels[rows], trace.threads[rows], pilots), goal_of(args)
    choice = choose(kinds, goal)
    warn_if_poor(choice, goal)
    labels = likest_regions(kinds, choice.regions)
    regions = [
        replace(_placed(region, trace, rows, pilots, args), stratum_slices=members)
        for region, members in zip(choice.regions, np.bincount(labels).tolist(), strict=True)
    ]
    return Selected(regions, labels, rows.start, _summary(trace, rows, choice, goal.warmup))
