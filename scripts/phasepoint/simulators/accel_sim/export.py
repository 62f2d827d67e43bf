"""The kernel range for Accel-Sim's tracer, or a reduced kernelslist.g."""

import argparse
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from phasepoint.formats.regions import Region
from phasepoint.simulators.launches import find_launches
from phasepoint.simulators.options import add_markers
from phasepoint.simulators.warmup import WARMUP_LAUNCHES, with_warmup
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn
from phasepoint.support.text import open_text

_TRACE = re.compile(r"kernel-(\d+)\b")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_markers(parser, "to count launches where the regions file does not")
    parser.add_argument(
        "--warmup",
        type=count,
        default=WARMUP_LAUNCHES,
        metavar="LAUNCHES",
        help="before each region (%(default)s)",
    )
    parser.add_argument(
        "--kernelslist",
        type=Path,
        metavar="kernelslist.g",
        help="write this list, reduced to the regions, in place of the tracer's range",
    )


def _ranges(ids: Sequence[int]) -> str:
    """`2 5-8`."""
    runs = [[i for _, i in run] for _, run in groupby(enumerate(ids), lambda p: p[1] - p[0])]
    return " ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def _reduce(path: Path, ids: Sequence[int], measured: set[int]) -> str:
    kept = []
    wanted, seen = set(ids), set()
    with open_text(path) as file:
        for line in filter(None, map(str.strip, file)):
            if trace := _TRACE.match(line):
                if int(trace[1]) in seen:
                    raise InputError(
                        f"{path}: lists kernel {trace[1]} twice, so its ids do not number the "
                        "run's launches. Trace a run with one CUDA context."
                    )
                seen.add(int(trace[1]))
            if not trace or int(trace[1]) in wanted:
                kept.append(line)
    remedy = f'Trace the same program and input with DYNAMIC_KERNEL_RANGE="{_ranges(ids)}".'
    if missing := sorted(measured - seen):
        raise InputError(f"{path}: has no trace of kernel {_ranges(missing)}. {remedy}")
    if cold := wanted - seen:
        warn(f"{path}: lacks {len(cold)} warm-up kernels, so regions start colder. {remedy}")
    return "".join(f"{line}\n" for line in kept)


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    spans = find_launches(regions, args).values()
    ids = [launch + 1 for span in with_warmup(spans, args.warmup) for launch in span]
    if not args.kernelslist:
        return f'export DYNAMIC_KERNEL_RANGE="{_ranges(ids)}"\n'
    text = _reduce(args.kernelslist, ids, {launch + 1 for span in spans for launch in span})
    folder = args.kernelslist.parent
    if args.output and args.output.parent.resolve() != folder.resolve():
        warn(f"Accel-Sim looks for traces beside the list, so move {args.output} into {folder}.")
    return text
