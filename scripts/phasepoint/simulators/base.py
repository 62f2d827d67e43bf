"""What a simulator, or any other tool that takes regions, says about itself.

The Snakefile imports these classes, so each imports its reader and exports only when asked.
"""

import argparse
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from phasepoint.formats.kinds import Kind
from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import Counts, Slices
from phasepoint.simulators.design import Design, Invocation, Job, Source
from phasepoint.simulators.reuse import TYPICAL_CACHE

if TYPE_CHECKING:
    from phasepoint.formats.regions import Region
    from phasepoint.formats.statistics import Measurements
    from phasepoint.formats.streams import Stream


class Boundary(StrEnum):
    """How a tool finds the ends of a region."""

    INSTRUCTIONS = "instruction counts"
    ADDRESSES = "addresses in host code"
    LAUNCHES = "kernel launches"


@dataclass(frozen=True)
class Export:
    name: str
    suffix: str
    """Of the file that the pipeline writes."""
    takes: tuple[Boundary, ...]
    fitted_to_gpu: bool = False
    """Whether the pipeline hands over the selection for GPU time, where there is one."""
    takes_reuse: bool = False
    """Whether it has --reuse and --cache, from which it measures the warm-up."""


class Exporter(Protocol):
    """A module will do. Its docstring is the format's help."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def export(self, regions: "Sequence[Region]", args: argparse.Namespace) -> str: ...


class Simulator:
    name: str
    exports: tuple[Export, ...] = ()
    signature: str | None = None
    """A regular expression that finds a line of its output. None if that is not read."""

    def exporter(self, name: str) -> Exporter:
        raise NotImplementedError

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        """Every metric in one output file, with its kind."""
        raise NotImplementedError

    def column_kind(self, name: str, names: Collection[str]) -> Kind | None:
        """The kind of a column in a plain table, if the name can only be one of this tool's."""
        return None


D = TypeVar("D", bound=Design)


class Runnable(Simulator, Generic[D]):
    """One that a study of designs runs itself."""

    settings: type[D]
    revision = 1
    """Raise it when earlier captures or results would be wrong."""
    backends: tuple[str, ...] = ()
    """Those that it needs built for a program. They are attached whenever it runs the program."""
    takes_threads = True
    takes_traces = False
    """Whether a workload may give a trace in this simulator's format, in place of a command."""
    interval = 1_000_000
    """The instructions in a slice, unless the workload says."""

    def profile_kind(self, designs: Sequence[D], trace: Path | None) -> str | None:
        """Tells apart its own profiles. None if it takes ours, cut at instruction counts."""
        return None

    def needs_markers(self, designs: Sequence[D], trace: Path | None) -> bool:
        """Whether its own profile is made from the workload's profile by markers."""
        return False

    def trace_files(self, trace: Path) -> list[Path]:
        """All that a trace consists of."""
        return [trace]

    def profile(
        self, designs: Sequence[D], source: Source, run: Callable[[Invocation], Path]
    ) -> "tuple[list[Stream], Slices]":
        """Cut the slices, and describe each. `run` is as for `capture`."""
        raise NotImplementedError

    def largest_cache(self, design: D) -> int:
        """In bytes. The exports' warm-up is measured for the largest of any design."""
        return TYPICAL_CACHE

    def warmups(self, slices: Slices, design: D | None) -> Counts:
        """For each slice, the instructions that would be simulated before it.

        Slices are ranked with None, for a typical design, so that no design changes their order.
        """
        return 0 * slices.instructions

    def capture_kind(self, designs: Sequence[D]) -> str | None:
        """Tells apart captures that cannot stand in for each other. None if it needs none."""
        return None

    def capture(
        self,
        designs: Sequence[D],
        source: Source,
        slices: Slices,
        wanted: Mapping[int, Path],
        run: Callable[[Invocation], Path],
    ) -> int | None:
        """Make each slice's file, for all the designs. `run` gives the folder of a run's traces.

        Returns the instructions that the program ran, if they may differ from the profile's.
        """
        raise NotImplementedError

    def captures_whole(self, designs: Sequence[D], trace: Path | None) -> bool:
        """Whether a simulation of the whole run needs a capture too."""
        return False

    def capture_whole(
        self,
        designs: Sequence[D],
        source: Source,
        slices: Slices,
        path: Path,
        run: Callable[[Invocation], Path],
    ) -> None:
        raise NotImplementedError

    def simulate(self, design: D, job: Job, run: Callable[[Invocation], None]) -> Outcome:
        """Define this if a job takes several runs, and otherwise `command` and `outcome`."""
        run(self.command(design, job))
        return self.outcome(design, job)

    def command(self, design: D, job: Job) -> Invocation:
        raise NotImplementedError

    def outcome(self, design: D, job: Job) -> Outcome:
        """Read what the command left in the job's folder."""
        raise NotImplementedError
