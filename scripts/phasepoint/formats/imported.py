"""`imported.json`, which says that a profile holds another profiler's files, and which they are."""

from dataclasses import asdict, dataclass
from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
FOLDER = "files"
STREAMS = ("cpu", "gpu")
_FILE = "imported.json"


@dataclass(frozen=True)
class Imported:
    patterns: dict[str, str]
    """By stream: a glob for its one file in FOLDER."""
    interval: int | None
    """None unless the profiler was told where to cut."""


def write_imported(profile: Path, imported: Imported) -> None:
    write_json(profile / _FILE, FORMAT_VERSION, asdict(imported))


def read_imported(profile: Path) -> Imported | None:
    path = profile / _FILE
    return Imported(**read_json(path, FORMAT_VERSION)) if path.exists() else None
