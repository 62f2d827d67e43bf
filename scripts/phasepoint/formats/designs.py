"""`designs.json`: each design's whole-run figures, and its ratios to the baseline."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Figure:
    """`low` and `high` bound a 95% interval, or `interval_reason` says why there is none."""

    estimate: float
    low: float | None
    high: float | None
    interval_reason: str | None = None
    cold_start: float = 0
    """The share of the estimate by which the interval was widened for imperfect warm-up."""
    full: float | None = None
    """From simulating the whole run. Stored only if that was done."""
    drift: float = 0
    """The 95% reach of what runs of another length do to the estimate, as a share of it."""


@dataclass(frozen=True)
class DesignResult:
    simulator: str
    description: str
    digest: str
    """Of its settings and of its files' contents."""
    metrics: dict[str, Figure]
    ratios: dict[str, Figure]
    left_out: dict[str, str]
    speedup: float
    net_speedup: float


@dataclass(frozen=True)
class Comparison:
    workload: str
    duration: str
    """The metric that says which design is faster."""
    instructions: int
    interval: int
    slices: int
    regions: int
    threads: int
    designs: dict[str, DesignResult]
    unit: str = "instructions"
    """What the slices are cut at."""

    @property
    def baseline(self) -> str:
        return next(iter(self.designs))


def write_comparison(path: Path, comparison: Comparison) -> None:
    content = asdict(
        comparison, dict_factory=lambda items: dict(i for i in items if i != ("full", None))
    )
    write_json(path, FORMAT_VERSION, {"baseline": comparison.baseline, **content})


def read_comparison(path: Path) -> Comparison:
    try:
        return TypeAdapter(Comparison).validate_python(read_json(path, FORMAT_VERSION))
    except ValidationError:
        raise InputError(f"{path}: is not the designs.json of a study.") from None
