"""Accel-Sim and GPGPU-Sim."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements


class AccelSim(Simulator):
    name = "accel-sim"
    exports = (Export("accel-sim", "sh", (Boundary.LAUNCHES,), fitted_to_gpu=True),)
    signature = (
        r"^\s*(Accel-Sim \[build|\*\*\* GPGPU-Sim|GPGPU-Sim[: ]"
        r"|(kernel_launch_uid|gpu_sim_cycle) *=)"
    )

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.accel_sim import export

        return export

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.accel_sim import reader

        return reader.read(path, lines)
