"""`phasepoint tabulate`: estimate.json files in; a CSV row for each out."""

import argparse
from pathlib import Path

import pandas as pd

from phasepoint.formats.estimates import read_estimate
from phasepoint.formats.tables import to_cell
from phasepoint.support.files import write_text

FORMAT_VERSION = 1
"""Of estimates.csv."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("estimates", type=Path, nargs="+", metavar="estimate.json")
    parser.add_argument("--output", type=Path, required=True, metavar="estimates.csv")


def run(args: argparse.Namespace) -> None:
    rows = [read_estimate(path) for path in args.estimates]
    table = pd.DataFrame(rows, columns=["metric", "estimate", "low", "high"])
    table = table.assign(metric=table["metric"].map(to_cell), format_version=FORMAT_VERSION)
    write_text(args.output, table.to_csv(index=False))
