"""`workload.json`: what is run. Its secrets are only in `workload.private.json`, beside it."""

import os
import secrets
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from phasepoint.formats.secrets import HIDDEN, find_secrets, hide, hide_words, is_thread_count
from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 2
PRIVATE_VERSION = 1
MPI_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "prterun", "srun")
UNREAD_PIPE = "-"
"""As `stdin`: a pipe, which is stored only once the program turns out to read it."""


@dataclass(frozen=True)
class Workload:
    command: list[str]
    launcher: list[str]
    """Goes before the profiler, as `mpirun` must."""
    environment: dict[str, str]
    directory: str | None
    """None: a new empty folder for each run."""
    inputs: dict[str, str]
    """The SHA-256 of the program and of each declared input, by path."""
    stdin: str | None = None
    inherited: dict[str, str] = field(default_factory=dict)
    """The variables around the pipeline, as `record.variables` encodes them."""
    host: str = ""
    """Where the pipeline was started, which on a cluster is not where the program runs."""

    def secrets(self) -> list[str]:
        return find_secrets([*self.launcher, *self.command], self.environment)

    def public(self) -> Self:
        found = self.secrets()
        return replace(
            self,
            command=hide_words(self.command, found),
            launcher=hide_words(self.launcher, found),
            environment={
                name: value if is_thread_count(name, value) else HIDDEN
                for name, value in self.environment.items()
            },
            directory=self.directory and hide(self.directory, found),
            inputs={hide(path, found): digest for path, digest in self.inputs.items()},
            inherited={},
        )

    def named_files(self) -> list[Path]:
        """The declared inputs, and the existing files that the words name."""
        words = [*self.launcher, *self.command]
        paths = [Path(self.directory or "/", w) for word in words for w in {word, *word.split("=")}]
        named = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (any text)
        return sorted({*named, *(Path(path).absolute() for path in self.inputs)})


def private_file(workload_file: Path) -> Path:
    return workload_file.with_suffix(".private.json")


def read_private(workload_file: Path) -> dict[str, Any]:
    path = private_file(workload_file)
    return read_json(path, PRIVATE_VERSION) if path.exists() else {}


def update_private(workload_file: Path, **entries: Any) -> dict[str, Any]:
    """`key` makes the digests of secrets useless for guessing them."""
    private = {"key": secrets.token_hex(), **read_private(workload_file), **entries}
    write_json(private_file(workload_file), PRIVATE_VERSION, private, private=True)
    return private


def digest_key(workload_file: Path) -> str:
    return str((read_private(workload_file) or update_private(workload_file))["key"])


def write_workload(path: Path, workload: Workload) -> None:
    update_private(path, workload=asdict(workload))
    shown = asdict(workload.public())
    del shown["inherited"], shown["host"]
    write_json(path, FORMAT_VERSION, shown)


def read_workload(path: Path) -> Workload:
    """As it may be shown. Version 1 held the secrets too."""
    return Workload(**read_json(path, FORMAT_VERSION)).public()


def read_private_workload(path: Path) -> Workload:
    """As it is run."""
    stored = read_private(path).get("workload") or read_json(path, FORMAT_VERSION)
    if "stdin" in stored and "host" not in stored:
        raise InputError(f"{private_file(path)}: is missing. Declare the workload again.")
    return Workload(**stored)
