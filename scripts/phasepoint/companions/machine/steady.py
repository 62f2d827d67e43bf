"""`phasepoint steady`: check the words, then become the launcher of native/steady."""

import argparse
import re

from phasepoint.host.machine_programs import add_program_options, become, chosen_program
from phasepoint.support.errors import InputError

_ACTIONS = (["show"], ["show", "--json"], ["restore"])


def cpu_list(text: str) -> list[int]:
    cpus: set[int] = set()
    for part in text.split(","):
        span = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part.strip())
        if not span or int(span[1]) > int(span[2] or span[1]):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of CPUs such as 0-3,8")
        cpus.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return sorted(cpus)


def core_count(text: str) -> str:
    return _matching(r"[1-9][0-9]{0,3}", text, "a number from 1 to 9999")


def node(text: str) -> str:
    return _matching(r"[0-9]{1,4}", text, "a NUMA node's number")


def gpu_clock(text: str) -> str:
    return _matching(r"([0-9]+|GPU-[-0-9a-f]+):[1-9][0-9]{1,4}", text, "GPU:MHZ, such as 0:1410")


def _matching(pattern: str, text: str, expected: str) -> str:
    if not re.fullmatch(pattern, text):
        raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")
    return text


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND... | show [--json] | restore"
    pinning = parser.add_mutually_exclusive_group()
    pinning.add_argument(
        "--cores", type=core_count, metavar="N", help="pin to N CPUs, one to a core if possible"
    )
    pinning.add_argument(
        "--cpus", type=cpu_list, default=[], metavar="LIST", help="pin to these CPUs, such as 0-3,8"
    )
    parser.add_argument(
        "--numa", type=node, metavar="ID", help="use only this node's CPUs and memory"
    )
    parser.add_argument(
        "--tune",
        action="store_true",
        help="turn turbo off and select the performance governor until the command ends",
    )
    parser.add_argument(
        "--gpu-clock",
        type=gpu_clock,
        action="append",
        default=[],
        metavar="GPU:MHZ",
        help="lock the clock of nvidia-smi's GPU until the command ends (repeatable)",
    )
    parser.add_argument("--record", metavar="FILE", help="write the settings in force as JSON")
    add_program_options(parser)
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def launcher_words(args: argparse.Namespace) -> list[str]:
    if args.words in _ACTIONS:
        return list(args.words)
    if args.words[:1] != ["--"] or len(args.words) < 2:
        raise InputError("steady needs `-- COMMAND...`, `show`, `show --json` or `restore`.")
    single = {"cores": args.cores, "numa": args.numa, "record": args.record}
    return [
        *(f"--{key}={value}" for key, value in single.items() if value is not None),
        *(f"--cpu={cpu}" for cpu in args.cpus),
        *(f"--gpu-clock={choice}" for choice in args.gpu_clock),
        *["--tune"] * args.tune,
        *args.words,
    ]


def run(args: argparse.Namespace) -> None:
    words = launcher_words(args)
    become(chosen_program("steady" if args.numa is None else "steady-numa", args), words)
