"""What the machine did during a timed run, as `run.json` stores it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json

_RECORD_VERSION = 1


@dataclass(frozen=True)
class GpuConditions:
    """Clocks are those of the samples in which the GPU was busy, and None if there were none."""

    index: int
    name: str
    other_processes: int
    busy_samples: int
    sm_mhz_min: int | None
    sm_mhz_median: int | None
    sm_mhz_max: int | None
    memory_mhz: int | None
    throttled_samples: int
    throttle_reasons: list[str]


@dataclass(frozen=True)
class Conditions:
    """`dataclasses.asdict` gives JSON and `from_json` reads it. Loads are mean numbers of CPUs."""

    seconds: float
    cpus: list[int]
    machine_cpus: int
    turbo: str
    governors: list[str]
    problems: list[str]
    other_load: float
    other_load_elsewhere: float
    stolen_load: float
    cpu_throttle_events: int
    gpus: list[GpuConditions]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "gpus": [GpuConditions(**gpu) for gpu in fields["gpus"]]})


def read_settings(path: Path) -> dict[str, Any]:
    """What `phasepoint steady --record` wrote."""
    settings = read_json(path, _RECORD_VERSION)
    if settings.keys() != {"cpus", "turbo", "governors", "problems"}:
        raise InputError(f"{path}: not a file of `phasepoint steady --record`")
    return settings
