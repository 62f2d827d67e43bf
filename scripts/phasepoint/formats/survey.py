"""`survey.json`: where a program's runs are cut."""

from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


def write_survey(path: Path, markers: str, seen: dict[str, int]) -> None:
    write_json(path, FORMAT_VERSION, {"markers": markers, "seen": seen})


def read_survey(path: Path) -> str:
    """A marker source, or `none`."""
    return str(read_json(path, FORMAT_VERSION)["markers"])


def count_surveyed(path: Path) -> int | None:
    """How many of those markers the first run passed."""
    survey = read_json(path, FORMAT_VERSION)
    return int(survey["seen"].get(survey["markers"], 0)) or None
