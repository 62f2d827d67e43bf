"""`origin.json`: all that a measurement depends on, kept with it (docs/formats.md)."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
ABSENT, PRESENT = "absent", "present"


@dataclass(frozen=True)
class Origin:
    root: str
    """The pipeline's folder. Paths below it are relative, so that a copy of it stays current."""
    command: dict[str, str]
    variables: dict[str, str]
    given: list[str]
    """The variables that the workload sets. The others were inherited."""
    files: dict[str, str]
    """A SHA-256; or ABSENT or PRESENT, for a file that the program only looked for."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The entries of each folder whose files the program found by listing it."""
    series: dict[str, list[str]] = field(default_factory=dict)
    """Numbered files in a listed folder, of which it read some, as it may the last checkpoint."""
    programs: dict[str, str] = field(default_factory=dict)
    """Those that it found on the PATH, by name."""
    stdin: str | None = None
    """A SHA-256, if it read standard input."""
    outputs: list[str] = field(default_factory=list)
    """The files that it writes."""
    needs_undo: bool = False
    """Whether writing them would change its next run."""
    settings: dict[str, str] = field(default_factory=dict)
    followed: bool = True
    """False if only the named files and their libraries are known."""
    adopted: bool = False
    """Measured before origins were kept, so that only some settings are known."""
    temporary: list[str] = field(default_factory=list)
    """The files that it makes and removes, which a run that is cut short would leave."""

    def renamed(self, name: Callable[[str], str]) -> Self:
        return replace(
            self,
            files={name(path): state for path, state in self.files.items()},
            listings={name(path): [*map(name, names)] for path, names in self.listings.items()},
            series={name(path): [*map(name, names)] for path, names in self.series.items()},
            programs={name(program): name(path) for program, path in self.programs.items()},
            outputs=[*map(name, self.outputs)],
            temporary=[*map(name, self.temporary)],
        )


def origin_file(measurement: Path) -> Path:
    if measurement.suffix == ".json":
        return measurement.with_suffix(".origin.json")
    return measurement / "origin.json"


def portable(path: Path | str) -> str:
    text, root = str(path), str(Path.cwd())
    return "." if text == root else text.removeprefix(root + os.sep)


def write_origin(measurement: Path, origin: Origin) -> None:
    write_json(origin_file(measurement), FORMAT_VERSION, asdict(origin))


def read_origin(measurement: Path) -> Origin | None:
    path = origin_file(measurement)
    return Origin(**read_json(path, FORMAT_VERSION)) if path.exists() else None
