"""Each stage lists its subcommands in `COMMANDS`, in an `__init__` that imports nothing heavy."""

import importlib
import pkgutil
from typing import NamedTuple

import phasepoint


class Command(NamedTuple):
    """`module` has `register_parser(parser)` and `run(args)`, which may return an exit status."""

    module: str
    summary: str
    wraps: bool = False
    """Whether the words after `--` are the user's own command, to be left in `args.command`."""


def find_commands() -> dict[str, Command]:
    commands: dict[str, Command] = {}
    for stage in pkgutil.iter_modules(phasepoint.__path__, "phasepoint."):
        if stage.ispkg:
            commands |= getattr(importlib.import_module(stage.name), "COMMANDS", {})
    return dict(sorted(commands.items()))
