"""gem5."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements


class Gem5(Simulator):
    name = "gem5"
    exports = (
        Export("simpoint", "simpoints", (Boundary.INSTRUCTIONS,), takes_reuse=True),
        Export("looppoint", "csv", (Boundary.ADDRESSES,)),
    )
    signature = r"^-+ Begin Simulation Statistics"

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.gem5 import looppoint, simpoint

        return simpoint if name == "simpoint" else looppoint

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.gem5 import reader

        return reader.read(path, lines)
