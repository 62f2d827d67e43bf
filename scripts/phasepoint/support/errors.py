"""How a stage speaks to its user."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

_collectors: list[list[str]] = []


class InputError(Exception):
    """A fault that the user can mend. The message says where, what was found and what to do."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)
    for collector in _collectors:
        collector.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that gains each warning given in the block. They are still printed."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()
