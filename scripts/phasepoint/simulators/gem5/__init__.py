"""gem5, in syscall emulation on x86-64."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import Counts, Slices
from phasepoint.simulators.base import Boundary, Export, Exporter, Runnable
from phasepoint.simulators.design import Invocation, Job, Source
from phasepoint.simulators.gem5 import capture
from phasepoint.simulators.gem5.settings import Gem5Design, Machine
from phasepoint.simulators.gem5.tasks import shared_system
from phasepoint.simulators.gem5.warmup import warmup_costs

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements
    from phasepoint.formats.streams import Stream


class Gem5(Runnable[Gem5Design]):
    name = "gem5"
    exports = (
        Export("simpoint", "simpoints", (Boundary.INSTRUCTIONS,), takes_reuse=True),
        Export("looppoint", "csv", (Boundary.ADDRESSES,)),
    )
    signature = r"^-+ Begin Simulation Statistics"
    settings = Gem5Design
    interval = 200_000

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.gem5 import looppoint, simpoint

        return simpoint if name == "simpoint" else looppoint

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.gem5 import reader

        return reader.read(path, lines)

    def profile_kind(self, designs: Sequence[Gem5Design], trace: Path | None) -> str:
        return shared_system(designs)

    def needs_markers(self, designs: Sequence[Gem5Design], trace: Path | None) -> bool:
        return designs[0].cores > 1

    def profile(
        self, designs: Sequence[Gem5Design], source: Source, run: Callable[[Invocation], Path]
    ) -> "tuple[list[Stream], Slices]":
        from phasepoint.simulators.gem5.profile import profile

        return profile(designs[0], source, run)

    def largest_cache(self, design: Gem5Design) -> int:
        return design.cache_bytes()

    def warmups(self, slices: Slices, design: Gem5Design | None) -> Counts:
        terms = capture.warmup_terms([design]) if design else (Machine().l2, None)
        return warmup_costs(slices, *terms)

    def capture_kind(self, designs: Sequence[Gem5Design]) -> str:
        # A program's memory holds whole paths, so a copy of this folder needs its own.
        return f"{capture.warmup_terms(designs)} in {Path.cwd()}"

    def capture(
        self,
        designs: Sequence[Gem5Design],
        source: Source,
        slices: Slices,
        wanted: Mapping[int, Path],
        run: Callable[[Invocation], Path],
    ) -> None:
        capture.capture(designs, source, slices, wanted, run)

    def command(self, design: Gem5Design, job: Job) -> Invocation:
        from phasepoint.simulators.gem5 import measure

        return measure.command(design, job)

    def outcome(self, design: Gem5Design, job: Job) -> Outcome:
        from phasepoint.simulators.gem5 import measure

        return measure.outcome(design, job)
