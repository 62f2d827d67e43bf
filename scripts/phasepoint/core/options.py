"""Kinds of command-line value that several commands take."""

import argparse


def key_and_value(word: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{word!r} is not of the form KEY=VALUE")
    return key, value
