"""A shell script that runs Nsight Compute on each region's launches."""

import argparse
import re
from collections.abc import Sequence

from phasepoint.formats.regions import Region
from phasepoint.simulators.launches import find_launches
from phasepoint.simulators.options import add_markers
from phasepoint.simulators.script import command_line, shell_script
from phasepoint.support.errors import InputError

DEFAULT_CACHES = "warm"
_CACHE_CONTROL = {"warm": "none", "cold": "all"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_markers(parser, "to count launches where the regions file does not")
    parser.add_argument(
        "--caches",
        choices=_CACHE_CONTROL,
        default=DEFAULT_CACHES,
        help="as the program left them, or flushed before each pass (%(default)s)",
    )
    parser.add_argument(
        "--by-name",
        action="store_true",
        help="count each kernel's own calls, for programs whose threads race to launch",
    )


def _command(region: Region, launches: range, args: argparse.Namespace) -> str:
    name, calls = region.end_marker or "", region.end_count or 0
    named = region.slices == 1 and calls and re.fullmatch(r"[\w$.]+", name)
    words = ["ncu", "--launch-skip", str(calls - 1 if args.by_name else launches.start)]
    words += ["--launch-count", str(len(launches))]
    if args.by_name:
        if not named:
            raise InputError(
                f"{args.regions}: region {region.region} is not one launch of a kernel with a "
                "mangled name. Leave out --by-name, or select with --region-slices 1."
            )
        words += ["--kernel-name-base", "mangled", "--kernel-name", name]
    words += ["--csv", "--page", "raw", "--print-units", "base", "--clock-control", "none"]
    words += ["--cache-control", _CACHE_CONTROL[args.caches]]
    line = command_line([*words, "--log-file", f"ncu/region-{region.region}.csv"])
    if not named:
        return line
    # ncu counts --kernel-id's calls for each grid and block size apart, so it is only offered.
    same = f"--kernel-name-base mangled --kernel-id ::{name}:{calls}"
    return f"# Region {region.region}. If all its calls have one launch shape, also: {same}\n{line}"


def export(regions: Sequence[Region], args: argparse.Namespace) -> str:
    launches = find_launches(regions, args)
    commands = [_command(region, launches[region], args) for region in launches]
    return shell_script("[ncu options] PROGRAM [ARGUMENTS]", "ncu", commands)
