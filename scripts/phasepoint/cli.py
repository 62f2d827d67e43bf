"""The `phasepoint` command. It imports only the subcommand asked for, so help is instant."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches

from phasepoint import __version__
from phasepoint.commands import COMMANDS, LISTED
from phasepoint.support.errors import InputError


def _command_list() -> str:
    return "\n\n".join(
        f"{title}:" + "".join(f"\n  {name:<17}{c.summary}" for name, c in commands.items())
        for title, commands in LISTED.items()
    )


def build_parser(wanted: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="phasepoint",
        usage="%(prog)s COMMAND [--help], as in `%(prog)s run NAME -- ./program`",
        description=_command_list(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    parser.add_argument("-h", "--help", action="help", help=argparse.SUPPRESS)
    parser.add_argument(
        "--version", action="version", version=f"phasepoint {__version__}", help=argparse.SUPPRESS
    )
    subparsers = parser.add_subparsers(
        prog="phasepoint", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    if wanted in COMMANDS:
        subparser = subparsers.add_parser(wanted, description=COMMANDS[wanted].summary)
        module = importlib.import_module(f"phasepoint.{COMMANDS[wanted].module}")
        module.register_parser(subparser)
        subparser.set_defaults(run_command=module.run)
    elif wanted and not wanted.startswith("-"):
        close = "".join(f" Did you mean {n}?" for n in get_close_matches(wanted, COMMANDS, 1))
        raise InputError(f"There is no command {wanted}.{close} `phasepoint --help` lists them.")
    return parser


def _restart_in_utf8() -> None:
    """An ASCII locale cannot name every path. PYTHONUTF8 would also reach the measured program."""
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def parse_arguments(words: list[str]) -> argparse.Namespace:
    wanted = words[0] if words else None
    command = COMMANDS.get(wanted or "")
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
    try:
        args = parse_arguments(list(sys.argv[1:] if argv is None else argv))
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
