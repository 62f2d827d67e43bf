"""What a simulator, or any other tool that takes regions, says about itself.

The Snakefile imports these classes, so each imports its reader and exports only when asked.
"""

import argparse
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from phasepoint.formats.kinds import Kind

if TYPE_CHECKING:
    from phasepoint.formats.regions import Region
    from phasepoint.formats.statistics import Measurements


class Boundary(StrEnum):
    """How a tool finds the ends of a region."""

    INSTRUCTIONS = "instruction counts"
    ADDRESSES = "addresses in host code"
    LAUNCHES = "kernel launches"


@dataclass(frozen=True)
class Export:
    name: str
    suffix: str
    """Of the file that the pipeline writes."""
    takes: tuple[Boundary, ...]
    fitted_to_gpu: bool = False
    """Whether the pipeline hands over the selection for GPU time, where there is one."""


class Exporter(Protocol):
    """A module will do. Its docstring is the format's help."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def export(self, regions: "Sequence[Region]", args: argparse.Namespace) -> str: ...


class Simulator:
    name: str
    exports: tuple[Export, ...] = ()
    signature: str | None = None
    """A regular expression that finds a line of its output. None if that is not read."""

    def exporter(self, name: str) -> Exporter:
        raise NotImplementedError

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        """Every metric in one output file, with its kind."""
        raise NotImplementedError

    def column_kind(self, name: str, names: Collection[str]) -> Kind | None:
        """The kind of a column in a plain table, if the name can only be one of this tool's."""
        return None
