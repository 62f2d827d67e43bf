"""`phasepoint declare`: a command and its inputs become `workload.json`."""

import argparse
import shlex
from pathlib import Path

from phasepoint.formats.workload import Workload, write_workload
from phasepoint.support.arguments import key_and_value
from phasepoint.support.files import file_sha256


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env", type=key_and_value, action="append", default=[], metavar="KEY=VALUE"
    )
    parser.add_argument("--input", type=Path, action="append", default=[], metavar="FILE")
    parser.add_argument("--launcher", type=shlex.split, default=[], help="such as 'mpirun -np 2'")
    parser.add_argument("--directory", type=Path, help="default: a new empty folder for each run")
    parser.add_argument("--output", type=Path, required=True, metavar="workload.json")
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="put -- before it")


def run(args: argparse.Namespace) -> None:
    workload = Workload(
        command=args.command,
        launcher=args.launcher,
        environment=dict(args.env),
        directory=args.directory and str(args.directory.absolute()),
        inputs={str(path): file_sha256(path) for path in args.input},
    )
    write_workload(args.output, workload)
