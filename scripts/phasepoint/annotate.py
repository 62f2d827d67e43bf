"""Marks for Python programs. They do nothing outside a phasepoint run.

This file needs only the standard library, so a copy of it works in any Python.
"""

import ctypes

_user_mark = getattr(ctypes.CDLL(None), "phasepoint_user_mark", None)


def mark(name: str) -> None:
    """End a slice. Every run must pass the same names, each the same number of times."""
    if _user_mark:
        _user_mark(name.encode())


def begin() -> None:
    """The region of interest runs from the first `begin` to the last `end`."""
    mark("begin")


def end() -> None:
    mark("end")
