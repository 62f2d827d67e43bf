"""Nsight Compute as a taker of regions: a script goes to it, and its CSV comes back."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.backends.ncu.units import RAW_NAME, metric_kind
from phasepoint.formats.kinds import Kind
from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements

HEADER = r'(?i:^"? ?ID ?"?([,;\t])(?!.*\b(?:slice|region)\b).*\b(?:Kernel|Metric) Name\b)'


class NsightCompute(Simulator):
    name = "ncu"
    exports = (Export("ncu", "sh", (Boundary.LAUNCHES,), fitted_to_gpu=True),)
    signature = f"{HEADER}|^==(PROF|ERROR|WARNING)=="

    def exporter(self, name: str) -> Exporter:
        from phasepoint.backends.ncu import export

        return export

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.backends.ncu import reader

        return reader.read(path, lines)

    def column_kind(self, name: str, names: Collection[str]) -> Kind | None:
        return metric_kind(name, "", names) if "." in name and RAW_NAME.fullmatch(name) else None
