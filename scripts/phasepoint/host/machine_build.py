"""`phasepoint machine-build`: compile ahead, where a rule or a compute node needs that."""

import argparse
from pathlib import Path

from phasepoint.host.machine_programs import RECIPES, add_tool_option, build_program
from phasepoint.host.toolchain import read_tools


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=RECIPES, help="which program")
    add_tool_option(parser)
    parser.add_argument("--output", type=Path, required=True, help="the executable")


def run(args: argparse.Namespace) -> None:
    build_program(args.name, read_tools(args.tool), args.output)
