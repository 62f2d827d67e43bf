"""How a stage speaks to its user."""

import sys


class InputError(Exception):
    """A fault that the user can mend. The message says where, what was found and what to do."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
