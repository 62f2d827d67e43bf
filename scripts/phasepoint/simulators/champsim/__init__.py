"""ChampSim, on traces from our Valgrind tool or on a whole trace of the user's."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from phasepoint.backends.valgrind import Valgrind
from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import Counts, Slices
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.champsim.settings import ChampSimDesign
from phasepoint.simulators.champsim.warming import Warming
from phasepoint.simulators.design import Invocation, Job, Source

if TYPE_CHECKING:
    from phasepoint.formats.statistics import Measurements
    from phasepoint.formats.streams import Stream

Designs = Sequence[ChampSimDesign]
RunProgram = Callable[[Invocation], Path]


class ChampSim(Runnable[ChampSimDesign]):
    name = "champsim"
    signature = (
        r"^\*\*\* ChampSim |^ChampSim completed all CPUs|^Region of Interest Statistics"
        r"""|"roi"\s*:\s*\{"""
    )
    settings = ChampSimDesign
    backends = (Valgrind.name,)
    takes_threads = False
    takes_traces = True
    interval = 200_000

    def read(self, path: Path, lines: Iterator[str]) -> "Measurements":
        from phasepoint.simulators.champsim import reader

        return reader.read(path, lines)

    def profile_kind(self, designs: Designs, trace: Path | None) -> str:
        """A trace counts each repetition of a string instruction, which our profile does not."""
        return "records"

    def profile(
        self, designs: Designs, source: Source, run: RunProgram
    ) -> "tuple[list[Stream], Slices]":
        from phasepoint.simulators.champsim.profile import describe
        from phasepoint.simulators.champsim.sources import read_source

        return read_source(source, run, lambda blocks: describe(blocks, source.interval))[1]

    def largest_cache(self, design: ChampSimDesign) -> int:
        return design.largest_cache

    def warmups(self, slices: Slices, design: ChampSimDesign | None) -> Counts:
        return Warming.of([design] if design else []).costs(slices)

    def capture_kind(self, designs: Designs) -> str:
        return str(Warming.of(designs))

    def capture(
        self,
        designs: Designs,
        source: Source,
        slices: Slices,
        wanted: Mapping[int, Path],
        run: RunProgram,
    ) -> int | None:
        from phasepoint.simulators.champsim.regions import Cutter
        from phasepoint.simulators.champsim.sources import read_source

        with _scratch_beside(next(iter(wanted.values()))) as scratch:
            cutter = Cutter(Path(scratch), slices, wanted, Warming.of(designs))
            length, cut = read_source(source, run, cutter.cut, slices)
            cutter.keep(cut)
        return length

    def captures_whole(self, designs: Designs, trace: Path | None) -> bool:
        return trace is None

    def capture_whole(
        self, designs: Designs, source: Source, slices: Slices, path: Path, run: RunProgram
    ) -> None:
        from phasepoint.simulators.champsim.records import store
        from phasepoint.simulators.champsim.sources import read_source

        with _scratch_beside(path) as scratch:
            _, stored = read_source(source, run, lambda b: store(b, Path(scratch)), slices)
            stored.replace(path)

    def simulate(
        self, design: ChampSimDesign, job: Job, run: Callable[[Invocation], None]
    ) -> Outcome:
        from phasepoint.simulators.champsim.simulation import simulate_region, simulate_whole

        return (simulate_whole if job.slice is None else simulate_region)(design, job, run)


def _scratch_beside(path: Path) -> "tempfile.TemporaryDirectory[str]":
    path.parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent)
