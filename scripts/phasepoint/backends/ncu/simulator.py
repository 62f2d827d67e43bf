"""Nsight Compute as a taker of regions: a script goes to it, and its CSV comes back."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator

if TYPE_CHECKING:
    import pandas as pd

HEADER = r'(?i:^"? ?ID ?"?([,;\t])(?!.*\b(?:slice|region)\b).*\b(?:Kernel|Metric) Name\b)'


class NsightCompute(Simulator):
    name = "ncu"
    exports = (Export("ncu", "sh", (Boundary.LAUNCHES,), fitted_to_gpu=True),)
    signature = f"{HEADER}|^==(PROF|ERROR|WARNING)=="

    def exporter(self, name: str) -> Exporter:
        from phasepoint.backends.ncu import export

        return export

    def read(self, path: Path, lines: Iterator[str], metrics: Sequence[str]) -> "pd.DataFrame":
        from phasepoint.backends.ncu import reader

        return reader.read(path, lines, metrics)
