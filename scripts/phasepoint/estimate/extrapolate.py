"""`phasepoint extrapolate`: the regions' measurements in; the whole run's estimates out."""

import argparse
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from phasepoint.estimate.estimator import Estimate
from phasepoint.estimate.lengths import BY_COUNT_PERCENT, BY_MARKER_PERCENT, check_lengths
from phasepoint.estimate.measured import Measured
from phasepoint.estimate.metric import KINDS, Extrapolator, Result
from phasepoint.formats.estimates import FORMAT_VERSION
from phasepoint.formats.metrics import refuse_overwrite, refuse_repeats
from phasepoint.formats.regions import Region, read_regions, refuse_unscaled
from phasepoint.formats.repeats import OtherDesignError
from phasepoint.formats.tables import to_cell
from phasepoint.simulators.measurements import read_files
from phasepoint.support.errors import InputError
from phasepoint.support.files import write_json, write_text

_MOST_REASONS_SHOWN = 5


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument(
        "--measurements",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="a table with a slice or region column, or a simulator's or profiler's output; "
        "files that measure the same regions are repeated runs",
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="the same regions under another design; adds the ratio of each metric to that one's",
    )
    parser.add_argument(
        "--metric",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="a column or statistic, or a ratio of two such as instructions/cycles "
        "(default: all that the files have)",
    )
    parser.add_argument(
        "--kind",
        action="append",
        default=[],
        metavar="[NAME=]KIND",
        help=f"{KINDS}, where a metric's name and unit do not tell (repeatable)",
    )
    parser.add_argument(
        "--repeats",
        action="store_true",
        help="the files are runs of one design, however much they differ",
    )
    parser.add_argument(
        "--instruction-tolerance",
        type=float,
        metavar="PERCENT",
        help="how far a simulator's instruction count may be from the region's "
        f"(default: {BY_COUNT_PERCENT:g}, or {BY_MARKER_PERCENT:g} between markers)",
    )
    parser.add_argument(
        "--output", type=Path, metavar="estimate.json", help="a table, if it ends in .csv"
    )


def _given_kinds(args: argparse.Namespace) -> dict[str, str]:
    given = {}
    for word in args.kind:
        name, _, kind = word.rpartition("=")
        if not name and len(args.metric) != 1:
            raise InputError(f"--kind {word}: say which metric is meant, as in --kind NAME={word}.")
        given[name or args.metric[0]] = kind
    return given


def _every_metric(
    names: Iterable[str], estimate: Callable[[str], Result]
) -> tuple[list[Result], dict[str, str]]:
    results, left_out = [], {}
    for name in names:
        try:
            results.append(estimate(name))
        except OtherDesignError:
            raise
        except InputError as error:
            left_out[name] = str(error)
    if not results:
        raise InputError(next(iter(left_out.values()), "the measurements hold no metric."))
    return results, left_out


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e6 <= value < 1e16 else f"{value:,.7g}"


def _with_interval(value: Estimate) -> str:
    if value.low is None or value.high is None:
        return _number(value.estimate)
    return f"{_number(value.estimate)} (95% interval {_number(value.low)} to {_number(value.high)})"


def _summary(results: Sequence[Result], left_out: Mapping[str, str], runs: Sequence[int]) -> str:
    lines = [
        f"The {files} are averaged as {count} repeated runs."
        for files, count in zip(("files", "baseline's files"), runs, strict=False)
        if count > 1
    ]
    unbounded: dict[str, list[str]] = {}
    for result in results:
        if result.value:
            weight = f", weighted by {result.weighted_by}" if result.weighted_by else ""
            lines.append(f"{result.metric}: {_with_interval(result.value)}{weight}")
        if result.ratio:
            lines.append(f"{result.metric} ÷ the baseline's: {_with_interval(result.ratio)}")
        if result.value and (reason := result.value.interval_reason):
            unbounded.setdefault(reason, []).append(result.metric)
        elif result.ratio and (reason := result.ratio.interval_reason):
            unbounded.setdefault(reason, []).append(f"the ratio of {result.metric}")
    for reason, names in unbounded.items():
        which = names[0] if len(names) == 1 else f"{len(names)} metrics"
        lines.append(f"No interval for {which}: {reason}.")
    if left_out:
        more = ", …" if len(left_out) > _MOST_REASONS_SHOWN else ""
        shown = ", ".join(list(left_out)[:_MOST_REASONS_SHOWN])
        lines.append(f"Left out {len(left_out)}: {shown}{more}. Ask for one by name to see why.")
    return "\n".join(lines)


def _write(
    args: argparse.Namespace, results: Sequence[Result], left_out: Mapping[str, str], of: Measured
) -> None:
    rows = [result.content() for result in results]
    sizes = {"regions": len(of.regions), "runs": len(of.runs)}
    if args.output.suffix.casefold() == ".csv":
        table = pd.DataFrame(rows)[["metric", "estimate", "low", "high", "kind", "weighted_by"]]
        if args.baseline:
            table["baseline"] = [row["baseline"]["estimate"] for row in rows]
            for column, key in (
                ("ratio", "estimate"),
                ("ratio_low", "low"),
                ("ratio_high", "high"),
            ):
                table[column] = [row["ratio"][key] for row in rows]
        table = table.map(to_cell).assign(format_version=FORMAT_VERSION)
        write_text(args.output, table.to_csv(index=False))
    elif len(args.metric) == 1:
        write_json(args.output, FORMAT_VERSION, rows[0] | sizes)
    else:
        metrics = {row.pop("metric"): row for row in rows}
        write_json(args.output, FORMAT_VERSION, {"metrics": metrics, "left_out": left_out} | sizes)


def _measure(args: argparse.Namespace, paths: Sequence[Path], regions: list[Region]) -> Measured:
    names = [name for metric in args.metric for name in (metric, *metric.split("/"))]
    measured = Measured(read_files(paths, names), regions)
    for one in measured.runs:
        check_lengths(one, args.instruction_tolerance)
    return measured


def run(args: argparse.Namespace) -> None:
    refuse_repeats(args.measurements, "--measurements")
    refuse_repeats(args.baseline, "--baseline")
    refuse_overwrite([args.output], [args.regions, *args.measurements, *args.baseline])
    given = _given_kinds(args)
    regions = read_regions(args.regions)
    sides = [
        _measure(args, paths, regions) for paths in (args.measurements, args.baseline) if paths
    ]
    design, *baseline = (Extrapolator(side, given, args.repeats) for side in sides)

    def estimate(metric: str) -> Result:
        result = design.compare(metric, *baseline) if baseline else design.estimate(metric)
        if not (result.value or result.ratio):
            refuse_unscaled(args.regions, regions, f"the total of {metric}")
        return result

    results = [estimate(metric) for metric in dict.fromkeys(args.metric)]
    left_out: dict[str, str] = {}
    if not results:
        results, left_out = _every_metric(design.kinds, estimate)
    if args.output:
        _write(args, results, left_out, sides[0])
    piped = args.output and args.output.resolve() == Path("/dev/stdout").resolve()
    summary = _summary(results, left_out, [len(side.runs) for side in sides])
    print(summary, file=sys.stderr if piped else sys.stdout)
