"""ChampSim."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements


class ChampSim(Simulator):
    name = "champsim"
    signature = (
        r"^\*\*\* ChampSim |^ChampSim completed all CPUs|^Region of Interest Statistics"
        r"""|"roi"\s*:\s*\{"""
    )

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.champsim import reader

        return reader.read(path, lines)
