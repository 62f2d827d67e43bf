"""A measured memory hierarchy: what `phasepoint topology` writes and the machine page reads."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Finding:
    """A measured whole number, or None and the reason. `confidence` runs from 0 to 1."""

    value: int | None
    confidence: float = 0.0
    at_least: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Latency:
    """In cycles, except `nanoseconds`, which is the mean."""

    mean: float
    p50: float
    p95: float
    stdev: float
    samples: int
    nanoseconds: float


@dataclass
class Level:
    """`findings` may hold copies and, in bytes, size and {segment,line,fetch,sector}_size."""

    key: str
    title: str
    findings: dict[str, Finding] = field(default_factory=dict)
    latency: Latency | None = None
    miss_penalty_cycles: float | None = None
    # By level; None where the test was inconclusive.
    shared_with: dict[str, bool | None] = field(default_factory=dict)
    bytes_per_second: dict[str, float] = field(default_factory=dict)
    # The driver's or the kernel's figure: shown beside the measured size, never in its place.
    stated_bytes: int | None = None

    def value(self, name: str) -> int | None:
        return self.findings[name].value if name in self.findings else None


@dataclass(frozen=True)
class Curve:
    """One sweep: `series` maps a label to (x, y) points, and `edges` a label to the x found."""

    level: str
    kind: str
    x_label: str
    y_label: str
    series: dict[str, list[tuple[float, float]]]
    edges: dict[str, float] = field(default_factory=dict)


@dataclass
class Hierarchy:
    device: str
    facts: dict[str, Any]
    levels: list[Level]
    curves: list[Curve]


def write_hierarchy(path: Path, hierarchy: Hierarchy) -> None:
    write_json(path, FORMAT_VERSION, asdict(hierarchy))


def read_hierarchy(path: Path) -> Hierarchy:
    document = read_json(path, FORMAT_VERSION)
    try:
        levels = [_level(**fields) for fields in document["levels"]]
        curves = [Curve(**fields) for fields in document["curves"]]
        return Hierarchy(document["device"], document["facts"], levels, curves)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: not a cpu-topology.json or gpu-topology.json of `phasepoint topology`"
        ) from error


def _level(findings: dict[str, Any], latency: dict[str, Any] | None, **rest: Any) -> Level:
    return Level(
        findings={name: Finding(**fields) for name, fields in findings.items()},
        latency=Latency(**latency) if latency else None,
        **rest,
    )


def in_binary_unit(size: float) -> tuple[float, str]:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return size / scale, unit
    return size, "B"


def byte_text(size: float) -> str:
    return "{:.4g} {}".format(*in_binary_unit(size))


def finding_text(level: Level, name: str) -> str:
    """Empty where the level has no such property."""
    if (finding := level.findings.get(name)) is None:
        return ""
    if finding.value is None:
        return "not found"
    text = str(finding.value) if name == "copies" else byte_text(finding.value)
    return f"≥ {text}" if finding.at_least else text
