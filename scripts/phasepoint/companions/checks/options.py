"""The command-line options of every command that compares or times."""

import argparse
import math
import re
from collections.abc import Callable
from typing import TypeVar

from phasepoint.companions.checks.benchmarking import UNITS_MS, ReportedTime
from phasepoint.companions.checks.comparison import Tolerance
from phasepoint.companions.checks.execution import DEFAULT_TIMEOUT_S
from phasepoint.companions.checks.outputs import DTYPES, OutputFormat

Number = TypeVar("Number", int, float)


def bounded(kind: type[Number], least: float, most: float = 1e9) -> Callable[[str], Number]:
    def number(word: str) -> Number:
        value = kind(word)
        if not (math.isfinite(value) and least <= value <= most):
            raise argparse.ArgumentTypeError(f"{word} is not between {least:g} and {most:g}")
        return value

    return number


def _pattern(word: str) -> str:
    try:
        re.compile(f"(?:{word})")
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error
    return word


def add_comparison_options(parser: argparse.ArgumentParser, default_atol: str) -> None:
    add = parser.add_argument_group("comparing outputs").add_argument
    add("--atol", type=bounded(float, 0), help=f"absolute tolerance (default: {default_atol})")
    add("--rtol", type=bounded(float, 0), default=0.0, help="relative tolerance (default: 0)")
    add("--max-ulp", type=bounded(int, 0), help="tolerance in units in the last place")
    add("--dtype", choices=DTYPES, metavar="TYPE", help="of raw output, such as float32")
    add("--suffix", help="of {output}, for a program that goes by it, such as .npy")
    add(
        "--ignore",
        type=_pattern,
        action="append",
        default=[],
        metavar="REGEX",
        help="leave out the lines of text that match (repeatable)",
    )


def add_timing_options(parser: argparse.ArgumentParser, runs: int, least_runs: int = 1) -> None:
    add = parser.add_argument_group("timing").add_argument
    add("--runs", type=bounded(int, least_runs, 10_000), default=runs, help=f"(default: {runs})")
    add("--report-regex", metavar="REGEX", help="its first group is a kernel time that is printed")
    add("--report-unit", choices=UNITS_MS, default="ms", help="of that time (default: ms)")


def add_timeout_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=bounded(float, 0.001, 1e6),
        default=DEFAULT_TIMEOUT_S,
        metavar="SECONDS",
        help=f"for each run (default: {DEFAULT_TIMEOUT_S:g})",
    )


def chosen_tolerance(args: argparse.Namespace) -> Tolerance:
    return Tolerance(args.atol, args.rtol, args.max_ulp)


def chosen_format(args: argparse.Namespace, suffix: str = "") -> OutputFormat:
    suffix = (args.suffix or suffix or ".out").removeprefix(".")
    return OutputFormat(f".{suffix}", args.dtype, tuple(args.ignore))


def chosen_reported_time(args: argparse.Namespace) -> ReportedTime | None:
    return ReportedTime(args.report_regex, args.report_unit) if args.report_regex else None
