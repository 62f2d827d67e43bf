"""The `phasepoint` command. It imports only the subcommand asked for, so help is instant."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from phasepoint import __version__
from phasepoint.core.commands import find_commands
from phasepoint.core.errors import InputError


def build_parser(wanted: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="phasepoint",
        description="Find the few regions of a CPU-GPU program that stand for the whole run. "
        "Start with `phasepoint run NAME -- COMMAND`, which calls the other steps as needed.",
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


def _restart_in_utf8() -> None:
    """An ASCII locale cannot name every path. PYTHONUTF8 would also reach the measured program."""
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def parse_arguments(words: list[str]) -> argparse.Namespace:
    wanted = words[0] if words else None
    command = find_commands().get(wanted or "")
    wraps = command is not None and command.wraps
    given = argparse.Namespace()
    # argparse can't take options between one positional and a list of them.
    if wraps and "--" in words:
        split = words.index("--")
        words, given.command = words[:split], words[split + 1 :]
    parser = build_parser(wanted)
    if not words:
        parser.exit(2, parser.format_help())
    args, unknown = parser.parse_known_args(words, given)
    if unknown:
        advice = ". Put -- before the program's command." if wraps and "command" not in args else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{advice}")
    return args


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _restart_in_utf8()
    args = parse_arguments(list(sys.argv[1:] if argv is None else argv))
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
