"""A design for the built-in model."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from phasepoint.formats.reuse import LINE_BYTES
from phasepoint.formats.sections import Section
from phasepoint.simulators.design import Design, Size, size_text

# native/valgrind/model.h captures a predictor of each of these sizes.
_COUNTERS = (1 << 10, 1 << 12, 1 << 14, 1 << 16)
_MOST_BYTES = 1 << 30


class Cache(Section):
    size: Size
    ways: int = Field(8, ge=1, le=1024)

    @model_validator(mode="after")
    def _has_whole_sets(self) -> Self:
        if self.size % (self.ways * LINE_BYTES) or self.size > _MOST_BYTES:
            raise ValueError(
                f"{size_text(self.size)} must be whole sets of {self.ways} lines of {LINE_BYTES} "
                f"bytes, and at most {size_text(_MOST_BYTES)}"
            )
        return self

    def describe(self) -> str:
        return f"{size_text(self.size)}, {self.ways} ways"


class Latency(Section):
    """The cycles that it adds to reach each level, and to mend a wrong prediction."""

    l2: NonNegativeFloat = 10.0
    l3: NonNegativeFloat = 30.0
    memory: NonNegativeFloat = 100.0
    branch: NonNegativeFloat = 10.0


class ModelDesign(Design):
    l1i: Cache = Cache.model_construct(size=32 << 10)
    l1d: Cache = Cache.model_construct(size=32 << 10)
    l2: Cache = Cache.model_construct(size=1 << 20)
    l3: Cache | None = None
    branch_counters: int = 1 << 14
    latency: Latency = Latency.model_construct()

    @model_validator(mode="before")
    @classmethod
    def _keep_default_sizes(cls, given: Any) -> Any:
        """So that `l1d: {ways: 4}` is enough."""
        return given | {
            level: {"size": cls.model_fields[level].default.size, **given[level]}
            for level in ("l1i", "l1d", "l2")
            if isinstance(given.get(level), Mapping)
        }

    @field_validator("branch_counters")
    @classmethod
    def _is_captured(cls, counters: int) -> int:
        if counters not in _COUNTERS:
            raise ValueError(f"it must be one of {', '.join(map(str, _COUNTERS))}")
        return counters

    def numbers(self) -> list[str]:
        """As the native model takes them."""
        caches = (self.l1i, self.l1d, self.l2, self.l3)
        shapes = [(cache.size, cache.ways) if cache else (0, 0) for cache in caches]
        return [*(str(number) for shape in shapes for number in shape), str(self.branch_counters)]

    def cycles(self, counts: Mapping[str, Any]) -> Any:
        """One for each instruction, and every miss waited for in full."""
        latency = self.latency
        return (
            counts["instructions"]
            + latency.branch * counts["branch_misses"]
            + latency.l2 * (counts["l1i_misses"] + counts["l1d_misses"])
            + (latency.l3 * counts["l2_misses"] if self.l3 else 0)
            + latency.memory * counts["l3_misses" if self.l3 else "l2_misses"]
        )

    def describe(self) -> str:
        caches = {"L1I": self.l1i, "L1D": self.l1d, "L2": self.l2, "L3": self.l3}
        parts = [f"{name} {cache.describe()}" for name, cache in caches.items() if cache]
        stated = self.latency.model_dump(exclude_defaults=True).items()
        latencies = [f"{name} latency {cycles:g}" for name, cycles in stated]
        return "; ".join([*parts, f"{self.branch_counters:,} branch counters", *latencies])

    def has_same(self, metric: str, other: Design) -> bool:
        decided_by = {
            **dict.fromkeys(("instructions", "data_accesses", "branches"), ()),
            "branch_misses": ("branch_counters",),
            "l1i_misses": ("l1i",),
            "l1d_misses": ("l1d",),
            "l2_misses": ("l1i", "l1d", "l2"),
            "l3_misses": ("l1i", "l1d", "l2", "l3"),
            "cycles": ("l1i", "l1d", "l2", "l3", "branch_counters", "latency"),
        }
        return isinstance(other, ModelDesign) and all(
            getattr(self, key) == getattr(other, key) for key in decided_by[metric]
        )
