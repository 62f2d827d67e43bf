"""`phasepoint extrapolate`: the regions' measurements in; the whole run's estimate out."""

import argparse
from dataclasses import asdict
from pathlib import Path

from phasepoint.estimate.estimator import estimate_ratio, estimate_total
from phasepoint.estimate.measured import read_region_runs
from phasepoint.formats.estimates import FORMAT_VERSION
from phasepoint.formats.metrics import refuse_overwrite, refuse_ratio, refuse_repeats
from phasepoint.formats.regions import read_regions
from phasepoint.support.errors import InputError
from phasepoint.support.files import write_json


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
        "--metric",
        required=True,
        metavar="COLUMN",
        help="a quantity that adds up, or a ratio of two, such as instructions/cycles",
    )
    parser.add_argument("--output", type=Path, required=True, metavar="estimate.json")


def _columns(metric: str) -> list[str]:
    columns = [name.strip() for name in metric.split("/")]
    if len(columns) > 2 or not all(columns):
        raise InputError(
            f"--metric {metric!r}: give one column, or two with a / between them for a ratio."
        )
    for column in columns:
        refuse_ratio(column)
    return columns


def run(args: argparse.Namespace) -> None:
    columns = _columns(args.metric)
    refuse_repeats(args.measurements, "--measurements")
    refuse_overwrite([args.output], [args.regions, *args.measurements])
    regions = read_regions(args.regions)
    runs = read_region_runs(args.measurements, columns, regions)
    if len(columns) == 2:
        estimate = estimate_ratio(regions, runs[0], runs[1], (columns[0], columns[1]))
    else:
        estimate = estimate_total(regions, runs[0], columns[0])
    content = {"metric": args.metric, **asdict(estimate), "regions": len(regions)}
    write_json(args.output, FORMAT_VERSION, content | {"runs": len(runs[0])})
