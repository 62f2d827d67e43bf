"""XPU-Point."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements


class XPUPoint(Simulator):
    name = "xpupoint"
    exports = (Export("xpupoint", "csv", (Boundary.LAUNCHES,)),)
    signature = r"^(\d+ )?GPU_Init : TSC \d|^Simulation end: TSC \d"

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.xpupoint import export

        return export

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.xpupoint import reader

        return reader.read(path, lines)
