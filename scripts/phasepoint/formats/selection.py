"""`selection.json`, beside each `regions.csv`: what `select` warned of, kept for the report."""

from collections.abc import Sequence
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


def write_warnings(path: Path, warnings: Sequence[str]) -> None:
    write_json(path, FORMAT_VERSION, {"warnings": list(warnings)})


def read_warnings(path: Path) -> list[str]:
    """Empty if there is no such file, as beside regions that were imported."""
    if not path.exists():
        return []
    warnings = read_json(path, FORMAT_VERSION).get("warnings")
    if not isinstance(warnings, list) or not all(isinstance(text, str) for text in warnings):
        raise InputError(f"{path}: needs a list of warnings. Make it with `phasepoint select`.")
    return warnings
