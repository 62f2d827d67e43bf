"""`phasepoint declare`: a command and its inputs become `workload.json`."""

import argparse
import json
import os
import platform
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from phasepoint.formats.workload import Workload, digest_key, write_workload
from phasepoint.record.digests import Digests
from phasepoint.record.variables import encode_inherited
from phasepoint.support.arguments import key_and_value
from phasepoint.support.errors import InputError

VARIABLE_PREFIX = "PHASEPOINT_DECLARATION_"


@dataclass(frozen=True)
class Declaration:
    command: list[str]
    launcher: list[str]
    environment: dict[str, str]
    directory: str | None
    inputs: list[str]
    """Files or folders."""
    stdin: str | None

    def as_json(self) -> str:
        return json.dumps(asdict(self))

    def files(self) -> list[Path]:
        return sorted(
            file
            for path in map(Path, self.inputs)
            for file in ([f for f in path.rglob("*") if f.is_file()] if path.is_dir() else [path])
        )

    def pinned(self, workload_file: Path) -> Workload:
        with Digests(workload_file.parent) as digests:
            return Workload(
                command=self.command,
                launcher=self.launcher,
                environment=self.environment,
                directory=self.directory and str(Path(self.directory).absolute()),
                inputs={str(path): digests[path] for path in self.files()},
                stdin=self.stdin,
                inherited=encode_inherited(os.environ, digest_key(workload_file)),
                host=platform.node(),
            )


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env", type=key_and_value, action="append", default=[], metavar="KEY=VALUE"
    )
    parser.add_argument("--input", action="append", default=[], metavar="FILE")
    parser.add_argument("--stdin", metavar="FILE", help="what each run gets as standard input")
    parser.add_argument("--launcher", type=shlex.split, default=[], help="such as 'mpirun -np 2'")
    parser.add_argument("--directory", help="default: a new empty folder for each run")
    parser.add_argument(
        "--from-variable",
        metavar="NAME",
        help="holds all of these as JSON, which keeps secrets out of Snakemake's logs",
    )
    parser.add_argument("--output", type=Path, required=True, metavar="workload.json")
    parser.add_argument("command", nargs="*", metavar="COMMAND", help="put -- before it")


def run(args: argparse.Namespace) -> None:
    declaration = (
        Declaration(**json.loads(os.environ[args.from_variable]))
        if args.from_variable
        else Declaration(
            args.command, args.launcher, dict(args.env), args.directory, args.input, args.stdin
        )
    )
    if not declaration.command:
        raise InputError("Give the program's command after --.")
    for path in declaration.files():
        path.stat()
    write_workload(args.output, declaration.pinned(args.output))
