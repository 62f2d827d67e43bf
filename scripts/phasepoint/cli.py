"""The `phasepoint` command. It imports only the subcommand asked for, so help is instant."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from phasepoint import __version__
from phasepoint.core.commands import find_commands
from phasepoint.core.errors import InputError


def build_parser(wanted: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="phasepoint",
        description="Find the few regions of a CPU-GPU program that stand for the whole run.",
    )
    parser.add_argument("--version", action="version", version=f"phasepoint {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in find_commands().items():
        subparser = subparsers.add_parser(name, help=command.summary, description=command.summary)
        if name == wanted:
            module = importlib.import_module(command.module)
            module.register_parser(subparser)
            subparser.set_defaults(run_command=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    wanted = words[0] if words else None
    given = argparse.Namespace()
    # argparse can't take options between one positional and a list of them.
    if "--" in words and (command := find_commands().get(words[0])) and command.wraps:
        split = words.index("--")
        words, given.command = words[:split], words[split + 1 :]
    args = build_parser(wanted).parse_args(words, given)
    try:
        return int(args.run_command(args) or 0)
    except InputError as error:
        message = str(error)
    except OSError as error:
        reason = error.strerror or str(error)
        message = f"{error.filename}: {reason}" if error.filename else reason
    except KeyboardInterrupt:
        return 130
    print(f"error: {message}", file=sys.stderr)
    return 2
