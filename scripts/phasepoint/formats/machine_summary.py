"""The short account of the measured machine that `phasepoint machine-report` leaves."""

from collections.abc import Sequence
from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


def write_machine_summary(path: Path, rows: Sequence[tuple[str, str]]) -> None:
    write_json(path, FORMAT_VERSION, {"rows": [{"label": a, "value": b} for a, b in rows]})


def read_machine_summary(path: Path) -> list[tuple[str, str]]:
    """Label and value rows of results/machine/summary.json; none if it has not been built."""
    if not path.exists():
        return []
    return [(row["label"], row["value"]) for row in read_json(path, FORMAT_VERSION)["rows"]]
