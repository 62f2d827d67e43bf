"""`phasepoint export FORMAT`: `regions.csv` in; a consumer's own format out."""

import argparse
import sys
from pathlib import Path

from phasepoint.backends.ncu import export as ncu
from phasepoint.formats.regions import read_regions
from phasepoint.simulators.accel_sim import export as accel_sim
from phasepoint.simulators.gem5 import looppoint, simpoint
from phasepoint.simulators.sde import export as pinpoints
from phasepoint.simulators.sniper import export as sniper
from phasepoint.simulators.xpupoint import export as xpupoint
from phasepoint.support.errors import InputError
from phasepoint.support.files import write_text

FORMATS = {
    "simpoint": simpoint,
    "pinpoints": pinpoints,
    "looppoint": looppoint,
    "sniper": sniper,
    "accel-sim": accel_sim,
    "ncu": ncu,
    "xpupoint": xpupoint,
}
"""Each has `add_arguments(parser)` and `export(regions, args)`, which returns the text."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(dest="format", metavar="FORMAT", required=True)
    for name, module in FORMATS.items():
        one = formats.add_parser(name, help=module.__doc__, description=module.__doc__)
        one.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
        one.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
        module.add_arguments(one)


def run(args: argparse.Namespace) -> None:
    paths = {name: path for name, path in vars(args).items() if isinstance(path, Path)}
    for written in ("output", "weights"):
        for name, path in paths.items():
            if written in paths and name != written and path.resolve() == paths[written].resolve():
                raise InputError(f"--{written} would overwrite {path}, the file of --{name}.")
    if args.output and args.output.is_dir():
        raise InputError(f"{args.output}: is a folder. Give --output the name of a file.")
    regions = sorted(read_regions(args.regions), key=lambda region: region.first_slice)
    text = FORMATS[args.format].export(regions, args)
    if args.output:
        write_text(args.output, text)
    else:
        sys.stdout.write(text)
