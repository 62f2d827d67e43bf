"""Kinds of command-line value that several commands take."""

import argparse
from decimal import Decimal, InvalidOperation


def key_and_value(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{word!r} is not of the form KEY=VALUE")
    return key, value


def count(text: str) -> int:
    """Also `10e6` and `10_000_000`."""
    try:
        value = Decimal(text)
        if 0 <= value < 2**64 and value == int(value):
            return int(value)
    except InvalidOperation:
        pass
    raise argparse.ArgumentTypeError(f"{text} is not a whole number, 0 or more")
