"""A script with one command for each region."""

import shlex
from collections.abc import Sequence


def command_line(words: Sequence[str]) -> str:
    """Ends with the script's own arguments."""
    return f'{shlex.join(words)} "$@"'


def shell_script(usage: str, folder: str, commands: Sequence[str]) -> str:
    """The first failure stops it."""
    opening = ["#!/bin/sh", f': "${{1:?usage: sh $0 {usage}}}"', "set -e", f"mkdir -p {folder}"]
    return "\n".join([*opening, *commands]) + "\n"
