"""Sniper."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements


class Sniper(Simulator):
    name = "sniper"
    exports = (
        Export("sniper", "sh", (Boundary.ADDRESSES, Boundary.INSTRUCTIONS), takes_reuse=True),
    )
    signature = r"^\s*\| Core 0\b"

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.sniper import export

        return export

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.sniper import reader

        return reader.read(path, lines)
