"""`survey.json`: where a program's runs are cut, and whether its profile is to be native."""

import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Site:
    """An instruction of the program, of which every `stride`-th execution is a marker."""

    module: str
    """Its file's name."""
    offset: int
    file_offset: int
    code: str
    """Its bytes, in hex."""
    relative_at: int
    """Where those hold a distance from their own end, or 0."""
    stride: int = 0
    """A power of two; 0 in a trial."""

    @property
    def marker(self) -> str:
        return f"{self.module}+{self.offset:#x}" + f"/{self.stride}" * (self.stride > 1)


@dataclass(frozen=True)
class Survey:
    markers: str
    """A marker source, or `none`."""
    seen: dict[str, int] = field(default_factory=dict)
    """How many markers of each source the first run passed."""
    sites: list[Site] = field(default_factory=list)
    """The markers that were found in the program's code, to go with those."""
    native: bool = False
    """Whether the run is long enough to be sampled, or Valgrind would not run its real code."""
    cpu_ns: int = 0
    """The first run's CPU time, as its samples put it."""


def sites_as_text(sites: Iterable[Site]) -> str:
    return json.dumps([astuple(site) for site in sites], separators=(",", ":"))


def sites_from_text(text: str) -> list[Site]:
    return [Site(*fields) for fields in json.loads(text)]


def write_survey(path: Path, survey: Survey) -> None:
    write_json(path, FORMAT_VERSION, asdict(survey))


def read_survey(path: Path) -> Survey:
    fields = read_json(path, FORMAT_VERSION)
    sites = [Site(**site) for site in fields.pop("sites", [])]
    return Survey(**fields, sites=sites)
