"""`run.json`, which sits beside the traces of one profiled or timed run."""

import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from phasepoint.host.gpus import visible_gpus
from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
_FILE = "run.json"


@dataclass(frozen=True)
class Duration:
    wall_ns: int
    """The whole command, from outside."""
    reported: float | None = None
    """What the program printed as its own time, if the workload says where to look."""


@dataclass(frozen=True)
class Run:
    duration: Duration
    backends: list[str]
    versions: dict[str, str]
    hardware: dict[str, str]
    interval: int | None = None
    last_slice: int | None = None
    """Where the run was stopped early, if it was."""
    baseline: Duration | None = None
    """A run with nothing attached, made just before or after this one."""
    conditions: dict[str, Any] = field(default_factory=dict)
    gpu_counts: str | None = None
    """`branches`, if a profile counted only those."""
    steering: dict[str, str] = field(default_factory=dict)
    """Variables that made the program's libraries choose the code that was profiled."""


def processor_name() -> str:
    found = re.search(r"^(?:model name|cpu)\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M)
    return found[1] if found else platform.machine()


def describe_hardware(uses_gpu: bool) -> dict[str, str]:
    hardware = {"CPU": processor_name(), "Cores": str(os.cpu_count())}
    if uses_gpu:
        hardware["GPU"] = ", ".join(visible_gpus())
    return hardware


def write_run(folder: Path, run: Run) -> None:
    write_json(folder / _FILE, FORMAT_VERSION, asdict(run))


def read_run(folder: Path) -> Run:
    if not (folder / _FILE).is_file():
        raise InputError(f"{folder}: has no {_FILE}, so it is not a finished run. Run it again.")
    fields = read_json(folder / _FILE, FORMAT_VERSION)
    for key in ("duration", "baseline"):
        fields[key] = fields[key] and Duration(**fields[key])
    return Run(**fields)
