"""The warm-up of the exports that count instructions: as given, as measured, or else a long one."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from phasepoint.formats.reuse import DRIFT, Slices
from phasepoint.simulators.design import Size, size_text
from phasepoint.simulators.instructions import DEFAULT_WARMUP_INSTRUCTIONS, Span
from phasepoint.simulators.reuse import TOLERATED_SHARE, TYPICAL_CACHE, measured_warmups, read_reuse
from phasepoint.support.errors import InputError, warn


def size(text: str) -> int:
    return TypeAdapter(Size).validate_python(text)


def add_reuse(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reuse",
        type=Path,
        metavar="PATH",
        help="measure the warm-up from results/NAME/reuse, or from a study's slices.npz",
    )
    parser.add_argument(
        "--cache",
        type=size,
        default=TYPICAL_CACHE,
        metavar="SIZE",
        help=f"the largest that the warm-up must fill ({size_text(TYPICAL_CACHE)})",
    )


def _unmeasured(args: argparse.Namespace) -> int:
    if args.warmup is not None:
        return int(args.warmup)
    warn(
        f"the warm-up of {DEFAULT_WARMUP_INSTRUCTIONS:,} instructions is not measured, and may be "
        f"too short or needlessly long. `phasepoint run NAME --target export/{args.format}` "
        "measures it for a program that Valgrind profiles."
    )
    return DEFAULT_WARMUP_INSTRUCTIONS


class _Needs:
    """The regions need not be cut as the slices are, so each takes all the slices that it meets."""

    def __init__(self, spans: Sequence[Span], args: argparse.Namespace) -> None:
        self.slices: Slices = read_reuse(args.reuse)
        ends = np.cumsum(self.slices.instructions)
        # The last region is as long as an interval, unless its file says otherwise.
        if (last := max(span.before for span in spans)) > (1 + DRIFT) * ends[-1]:
            raise InputError(
                f"{args.reuse}: is of a run of {ends[-1]:,} instructions, but a region starts "
                f"after {last:,}. Give that of the run that {args.regions} was selected from."
            )
        # Two cuts at one instruction count lie a few instructions apart.
        margins = [min(span.length, self.slices.interval) // 100 for span in spans]
        inner = [(a + m, a + n - m - 1) for (a, n), m in zip(spans, margins, strict=True)]
        self.met = [slice(a, b + 1) for a, b in np.searchsorted(ends[:-1], inner, "right").tolist()]
        warmups = measured_warmups(self.slices, args.cache, None).instructions
        begins = ends - self.slices.instructions - warmups
        self.lengths = [
            max(span.before - int(begins[rows].min()), 0)
            for span, rows in zip(spans, self.met, strict=True)
        ]


def each_warmup(spans: Sequence[Span], args: argparse.Namespace) -> list[int]:
    """In instructions. None reaches back past the run's start."""
    if args.reuse and args.warmup is None:
        return _Needs(spans, args).lengths
    wanted = _unmeasured(args)
    return [min(wanted, span.before) for span in spans]


def common_warmup(spans: Sequence[Span], weights: Sequence[float], args: argparse.Namespace) -> int:
    """One for all the regions. A light one that needs very much does not decide it."""
    if not args.reuse or args.warmup is not None:
        return _unmeasured(args)
    needs = _Needs(spans, args)
    for length in sorted(set(needs.lengths)):
        cold = measured_warmups(needs.slices, args.cache, length).cold_shares
        if (
            np.average([cold[rows].mean() for rows in needs.met], weights=weights)
            <= TOLERATED_SHARE
        ):
            break
    return length
