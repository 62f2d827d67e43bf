"""The output of a simulator that describes one stretch of a run, under names that all share."""

from collections.abc import Iterable, Iterator
from math import nan
from pathlib import Path

import pandas as pd

from phasepoint.formats.kinds import Count, Kind, Rate
from phasepoint.formats.statistics import Measurements


def whole_lines(lines: Iterable[str]) -> Iterator[str]:
    """A last line with no end was cut, perhaps within a number."""
    return (line.rstrip() for line in lines if line.endswith("\n"))


class Summary:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, float] = {}
        self.kinds: dict[str, Kind] = {}

    def put(self, name: str, value: float, kind: Kind) -> None:
        self.values[name], self.kinds[name] = value, kind

    def count(self, name: str, value: float) -> None:
        """Adds to what other cores or channels gave."""
        self.put(name, self.values.get(name, 0) + value, Count(positive=name == "cycles"))

    def quotient(self, name: str, above: str, below: str, scale: float = 1) -> None:
        """Worked out afresh, since simulators print their rates to a few digits."""
        if above in self.values and below in self.values:
            value = scale * self.values[above] / (self.values[below] or nan)
            self.put(name, value, Rate((below,)))

    def measurements(self) -> Measurements:
        self.quotient("ipc", "instructions", "cycles")
        self.quotient("cpi", "cycles", "instructions")
        for unit in [n.removesuffix("_misses") for n in self.values if n.endswith("_misses")]:
            self.quotient(f"{unit}_mpki", f"{unit}_misses", "instructions", 1000)
            tries = "branches" if unit == "branch" else f"{unit}_accesses"
            self.quotient(f"{unit}_miss_rate", f"{unit}_misses", tries)
        return Measurements(
            self.path,
            pd.DataFrame([self.values], dtype=float),
            self.kinds,
            duration="cycles" if "cycles" in self.values else None,
            instructions="instructions" if "instructions" in self.values else None,
            simulated=True,
        )
