"""`estimate.json`, and `score.json`, which extends it (docs/method.md lists the keys)."""

from pathlib import Path
from typing import Any

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json

FORMAT_VERSION = 1


def read_estimates(path: Path) -> list[dict[str, Any]]:
    """One for each metric of the file."""
    content = read_json(path, FORMAT_VERSION)
    estimates = [
        {"metric": metric, **figures} for metric, figures in content.get("metrics", {}).items()
    ] or [content]
    for estimate in estimates:
        if missing := [key for key in ("metric", "estimate") if estimate.get(key) is None]:
            raise InputError(
                f"{path}: has no {missing[0]}. "
                "Give a file from `phasepoint extrapolate` or `score`."
            )
    return estimates
