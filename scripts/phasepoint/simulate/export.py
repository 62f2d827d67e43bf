"""`phasepoint export FORMAT`: `regions.csv` in; a consumer's own format out."""

import argparse
import sys
from pathlib import Path

from phasepoint.formats.regions import read_regions
from phasepoint.simulators.registry import simulators
from phasepoint.support.errors import InputError
from phasepoint.support.files import write_text


def register_parser(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(dest="format", metavar="FORMAT", required=True)
    for tool in simulators().values():
        for export in tool.exports:
            exporter = tool.exporter(export.name)
            about = f"{exporter.__doc__} Regions go by {' or '.join(export.takes)}."
            one = formats.add_parser(export.name, help=exporter.__doc__, description=about)
            one.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
            one.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
            one.set_defaults(exporter=exporter)
            exporter.add_arguments(one)


def run(args: argparse.Namespace) -> None:
    for name, path in vars(args).items():
        is_other = args.output and name != "output" and isinstance(path, Path)
        if is_other and path.resolve() == args.output.resolve():
            raise InputError(f"--output would overwrite {path}, the file of --{name}.")
    if args.output and args.output.is_dir():
        raise InputError(f"{args.output}: is a folder. Give --output the name of a file.")
    regions = sorted(read_regions(args.regions), key=lambda region: region.first_slice)
    text = args.exporter.export(regions, args)
    if args.output:
        write_text(args.output, text)
    else:
        sys.stdout.write(text)
