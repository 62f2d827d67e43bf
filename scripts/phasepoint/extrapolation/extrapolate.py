"""`phasepoint extrapolate`: the regions' measurements in; the whole run's estimate out."""

import argparse
from dataclasses import asdict
from pathlib import Path

from phasepoint.core.estimator import estimate_ratio, estimate_total
from phasepoint.core.files import write_json
from phasepoint.core.regions import read_regions
from phasepoint.extrapolation.measured import read_region_runs

FORMAT_VERSION = 1


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument(
        "--measurements", type=Path, nargs="+", action="extend", required=True, metavar="FILE"
    )
    parser.add_argument("--metric", required=True, metavar="COLUMN")
    parser.add_argument("--output", type=Path, required=True, metavar="estimate.json")


def run(args: argparse.Namespace) -> None:
    regions = read_regions(args.regions)
    runs = read_region_runs(args.measurements, args.metric.split("/"), regions)
    if len(runs) == 2:
        estimate = estimate_ratio(regions, runs[0], runs[1])
    else:
        estimate = estimate_total(regions, runs[0], args.metric)
    write_json(args.output, FORMAT_VERSION, {"metric": args.metric, **asdict(estimate)})
