"""A design's settings, and what passes between a study and the simulator that runs it."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat

from phasepoint.formats.reuse import Slices
from phasepoint.formats.sections import Section
from phasepoint.support.errors import InputError

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def _bytes(given: object) -> int:
    """Nobody builds a cache of 256,000 bytes, so KB means KiB."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmg])i?)?b?", str(given).strip().lower())
    if not found:
        raise ValueError(f"{given!r} is not a size such as 256KiB or 2MiB")
    return round(float(found[1]) * _UNITS[found[2] or ""])


Size = Annotated[int, BeforeValidator(_bytes), Field(gt=0)]


def size_text(size: int) -> str:
    unit = next(unit for unit in reversed(_UNITS) if size % _UNITS[unit] == 0)
    return f"{size // _UNITS[unit]} {unit.upper() + 'iB' if unit else 'bytes'}"


def find_program(binary: str) -> Path:
    """A path, or failing that a name on the PATH."""
    if not (found := shutil.which(Path(binary).expanduser().absolute()) or shutil.which(binary)):
        raise InputError(f"its binary {binary} is not a program that can be run.")
    return Path(found).absolute()


class Design(Section):
    """Each simulator adds its own settings. Any but `timeout` repeats the design's simulations."""

    simulator: str
    timeout: PositiveFloat | None = Field(None, description="It is in seconds, for one region.")

    def files(self) -> list[Path]:
        """Those whose contents decide its results: the simulator's binary and its configs."""
        return []

    def describe(self) -> str:
        return self.simulator

    def has_same(self, metric: str, other: "Design") -> bool:
        """Whether the two are certain to give this metric alike, in every slice."""
        return False


@dataclass(frozen=True)
class Source:
    """What a study's slices are cut from."""

    folder: Path
    """For what the simulator's own profile keeps, such as an index of the trace."""
    interval: int
    trace: Path | None = None
    """The user's, in place of a program."""
    marked: Path | None = None
    """The workload's folder, with its profile by markers, if the simulator asked for that."""
    variables: Sequence[str] = ()
    """The names of those that reach the program."""
    written: Sequence[Path] = ()
    """The files that the program writes, which its profile has shown."""


@dataclass(frozen=True)
class Job:
    workload: str
    source: Source
    slices: Slices
    slice: int | None
    """None for the whole run."""
    folder: Path
    """Empty, for the simulator's output."""
    capture: Path | None
    """The region's own file or folder."""
    backends: Mapping[str, Path]

    @property
    def before(self) -> int:
        return int(self.slices.instructions[: self.slice or 0].sum())

    @property
    def instructions(self) -> int:
        lengths = self.slices.instructions
        return int(lengths.sum() if self.slice is None else lengths[self.slice])


@dataclass(frozen=True)
class Invocation:
    words: Sequence[str] = ()
    """In a profile or a capture, `{traces}` becomes the folder that the run returns."""
    runs_program: bool = False
    """Whether the workload's command follows the words, under the simulator's back ends."""
    options: Mapping[str, str] = field(default_factory=dict)
    """For those back ends."""
