"""A shell script that runs Sniper on each region, by address or else by instruction count."""

import argparse
from collections.abc import Iterator, Sequence

from phasepoint.formats.markers import read_markers, split_address, split_barrier
from phasepoint.formats.regions import Region
from phasepoint.simulators import instructions
from phasepoint.simulators.addresses import NO_IMAGE, Point, add_sources, find_boundaries
from phasepoint.simulators.export_warmup import add_reuse, each_warmup
from phasepoint.simulators.script import command_line, shell_script
from phasepoint.support.arguments import count
from phasepoint.support.errors import InputError

_CHECKS_PER_REGION = 100
_SHORTEST_PERIOD, _USUAL_PERIOD = 10_000, 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    instructions.add_interval(parser)
    parser.add_argument(
        "--warmup",
        type=count,
        metavar="N",
        help="before each region: instructions (as --reuse shows, or else "
        f"{instructions.DEFAULT_WARMUP_INSTRUCTIONS}), or slices if regions go by address "
        "(everything before the region)",
    )
    add_reuse(parser)
    parser.add_argument(
        "--pinplay", action="store_true", help="Sniper was built with PinPlay, and not with SDE"
    )


def _by_count(regions: Sequence[Region], args: argparse.Namespace) -> Iterator[list[str]]:
    spans = instructions.spans(regions, args)
    for (before, length), warmup in zip(spans, each_warmup(spans, args), strict=True):
        script = f"roi-icount:{before - warmup}:{warmup}:{length}"
        words = ["--roi-script", "--no-cache-warming", "-s", script]
        # Sniper looks at the count only this often, so it would overshoot a short region.
        if (period := max(_SHORTEST_PERIOD, length // _CHECKS_PER_REGION)) < _USUAL_PERIOD:
            words.append(f"-gcore/hook_periodic_ins/ins_global={period}")
        yield words


def _control(flag: str, event: str, point: Point | None) -> list[str]:
    if point is None:
        return []
    if any(not letter.isalnum() and letter not in "._-+" for letter in point.image):
        raise InputError(f"Sniper's controller cannot take the module name {point.image!r}.")
    place = f"{point.pc:#x}" if point.image == NO_IMAGE else f"{point.image}+{point.offset:#x}"
    return [f"--trace-args={flag} {event}:address:{place}:count{point.count}:global"]


def _by_address(regions: Sequence[Region], args: argparse.Namespace) -> Iterator[list[str]]:
    boundaries = find_boundaries(regions, args, args.warmup or 0)
    flag = "-pinplay:control" if args.pinplay else "-control"
    for region in regions:
        first = region.first_slice
        # Sniper's recorder listens to the controller only when it is verbose.
        words = ["-v", "--roi-script", "-ssimuserroi"]
        if args.warmup is not None and args.warmup < first:
            words.append("--no-cache-warming")
            if args.warmup:
                words += _control(flag, "warmup-start", boundaries.at(first - args.warmup))
        start = _control(flag, "start", boundaries.at(first))
        words += start or [f"--trace-args={flag} start:icount:1:global"]
        yield words + _control(flag, "stop", boundaries.at(region.last_slice + 1))


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    markers = [marker for r in regions for marker in (r.start_marker, r.end_marker) if marker]
    markers += read_markers(args.markers) if args.markers else []
    by_address = args.vectors or any(split_address(m) or split_barrier(m) for m in markers)
    options = (_by_address if by_address else _by_count)(regions, args)
    commands = [
        command_line(["run-sniper", "-d", f"sniper/region-{region.region}", *words])
        for region, words in zip(regions, options, strict=True)
    ]
    return shell_script("[run-sniper options] -- PROGRAM [ARGUMENTS]", "sniper", commands)
