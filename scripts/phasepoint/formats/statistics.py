"""What the readers of tools' named statistics share."""

import difflib
from collections.abc import Collection
from pathlib import Path

from phasepoint.support.errors import InputError


def find_statistic(path: Path, metric: str, names: Collection[str]) -> str:
    """The statistic named `metric`, in any case, or else the only one that ends in `.metric`."""
    if metric in names:
        return metric
    wanted = metric.casefold()
    found = [name for name in names if name.casefold() == wanted] or [
        name for name in names if name.casefold().endswith(f".{wanted}")
    ]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{path}: {metric} may mean {', '.join(sorted(found)[:6])}. Give the whole name."
        )
    similar = difflib.get_close_matches(metric, names, 5, 0.4) or list(names)[:5]
    raise InputError(f"{path}: has no statistic {metric}. The nearest are: {', '.join(similar)}.")


def number(place: str, name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{place}: {name} is {text[:80]!r}, not a number.") from None
