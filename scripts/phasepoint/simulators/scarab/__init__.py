"""Scarab."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements


class Scarab(Simulator):
    name = "scarab"
    signature = r"^Cumulative: +Cycles: |^Cumulative[_ ]Cycles,"

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.scarab import reader

        return reader.read(path, lines)
