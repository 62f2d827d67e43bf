"""`backend.json`, which makes a folder a built back end."""

from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
_FILE = "backend.json"


def write_receipt(folder: Path, name: str, versions: dict[str, str]) -> None:
    write_json(folder / _FILE, FORMAT_VERSION, {"name": name, "versions": versions})


def read_receipt(folder: Path) -> tuple[str, dict[str, str]]:
    """The back end's name, and the versions of the tools that it was built with."""
    if not (folder / _FILE).is_file():
        raise InputError(f"{folder}: is not a back end. Make one with `phasepoint build`.")
    receipt = read_json(folder / _FILE, FORMAT_VERSION)
    return receipt["name"], receipt["versions"]
