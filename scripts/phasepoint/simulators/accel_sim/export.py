"""The kernel range for Accel-Sim's tracer, or a reduced kernelslist.g."""

import argparse
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from phasepoint.formats.regions import Region
from phasepoint.simulators.accel_sim.kernels_list import NO_GRAPHS, launch_of, range_text
from phasepoint.simulators.launches import find_launches
from phasepoint.simulators.options import add_markers
from phasepoint.simulators.warmup import WARMUP_LAUNCHES, with_warmup
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError, warn
from phasepoint.support.text import open_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_markers(parser, "to count launches where the regions file does not")
    parser.add_argument(
        "--warmup",
        type=count,
        metavar="LAUNCHES",
        help="before each region (measured from a whole run's traces, and otherwise "
        f"{WARMUP_LAUNCHES})",
    )
    parser.add_argument(
        "--kernelslist",
        type=Path,
        metavar="kernelslist.g",
        help="write this list, reduced to the regions, in place of the tracer's range",
    )


def _launches(stretches: Iterable[range]) -> set[int]:
    return {launch for stretch in stretches for launch in stretch}


def _traces(path: Path, lines: Iterable[str]) -> dict[int, Path]:
    traces: dict[int, Path] = {}
    for line in lines:
        if (launch := launch_of(line)) is None:
            continue
        if launch in traces:
            raise InputError(
                f"{path}: lists kernel {launch + 1} twice, so its ids do not number the run's "
                "launches. Trace a run with one CUDA context."
            )
        traces[launch] = path.parent / line
    return traces


def _stretches(
    spans: Collection[range], warmup: int | None, traces: dict[int, Path]
) -> list[range]:
    needed = range(max(span.stop for span in spans))
    if warmup is None and all(n in traces and traces[n].is_file() for n in needed):
        from phasepoint.simulators.accel_sim.reach import reaches

        return list(reaches([traces[launch] for launch in needed], spans))
    return with_warmup(spans, WARMUP_LAUNCHES if warmup is None else warmup)


def _reduce(path: Path, spans: Collection[range], warmup: int | None) -> str:
    with open_text(path) as file:
        lines = list(filter(None, map(str.strip, file)))
    traces = _traces(path, lines)
    wanted = _launches(_stretches(spans, warmup, traces))
    remedy = f'Trace the same program and input with DYNAMIC_KERNEL_RANGE="{range_text(wanted)}".'
    if missing := _launches(spans) - traces.keys():
        raise InputError(f"{path}: has no trace of kernel {range_text(missing)}. {remedy}")
    if cold := wanted - traces.keys():
        warn(f"{path}: lacks {len(cold)} warm-up kernels, so regions start colder. {remedy}")
    kept = {None, *wanted}
    return "".join(f"{line}\n" for line in lines if launch_of(line) in kept)


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    if after := [region.region for region in regions if region.graph_kernels]:
        raise InputError(f"{args.regions}: a graph runs before region {after[0]} ends. {NO_GRAPHS}")
    spans = find_launches(regions, args).values()
    if not args.kernelslist:
        wanted = _launches(_stretches(spans, args.warmup, {}))
        return f'export DYNAMIC_KERNEL_RANGE="{range_text(wanted)}"\n'
    text = _reduce(args.kernelslist, spans, args.warmup)
    folder = args.kernelslist.parent
    if args.output and args.output.parent.resolve() != folder.resolve():
        warn(f"Accel-Sim looks for traces beside the list, so move {args.output} into {folder}.")
    return text
