"""`workload.json`: exactly what is run, the same for the profile and for every timing run."""

from dataclasses import asdict, dataclass
from pathlib import Path

from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
MPI_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "prterun", "srun")


@dataclass(frozen=True)
class Workload:
    command: list[str]
    launcher: list[str]
    """Goes before the profiler, as `mpirun` must."""
    environment: dict[str, str]
    directory: str | None
    """None: a new empty folder for each run."""
    inputs: dict[str, str]
    """The SHA-256 of the program and of each file that it reads, by path."""


def write_workload(path: Path, workload: Workload) -> None:
    write_json(path, FORMAT_VERSION, asdict(workload))


def read_workload(path: Path) -> Workload:
    return Workload(**read_json(path, FORMAT_VERSION))
