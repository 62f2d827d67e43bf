"""Where a study's slices come from: our Valgrind tool, or the simulator's own profile."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phasepoint.backends.files import Files
from phasepoint.backends.valgrind import Valgrind
from phasepoint.pipeline.measurements import Measurement
from phasepoint.pipeline.workloads import WorkloadSettings
from phasepoint.record.digests import Digests
from phasepoint.simulate.designs import IDENTITY, runnable, short_digest, simulator_of
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.design import Design
from phasepoint.support.errors import InputError
from phasepoint.support.files import file_sha256, read_json


@dataclass(frozen=True)
class StudyProfile:
    results: Path
    """The workload's folder."""
    interval: int
    trace: Path | None
    simulator: Runnable[Any]
    kind: str | None
    """Of the simulator's own profile. None for ours."""
    from_markers: bool

    @property
    def folder(self) -> Path:
        name = "profile" if self.kind is None else f"profile-{self.simulator.name}"
        return self.results / "designs" / name

    def backends(self, simulator: Runnable[Any]) -> list[str]:
        return [*(() if self.trace else simulator.backends), Files.name]

    def measurement(self) -> Measurement:
        output = str(self.folder.relative_to(self.results))
        if self.kind is None:
            flags = [f"--option=interval={self.interval}", "--option=observe=--reuse"]
            return Measurement(output, [Valgrind.name, Files.name], flags)
        return Measurement(
            output,
            self.backends(self.simulator),
            [f"--interval={self.interval}"],
            depends_on={"profile": f"{self.kind} {self.simulator.revision}"},
        )

    def source_flags(self) -> list[str]:
        if self.trace:
            return [f"--trace={self.trace}"]
        marked = [f"--marked={self.results}", f"--same-as={self.results / 'profile'}"]
        return marked if self.from_markers else []

    def flags_for_later_jobs(self) -> list[str]:
        own = [f"--profile={self.folder}"]
        return own + (self.source_flags() or [f"--same-as={self.folder}"])

    def trace_digest(self) -> str:
        assert self.trace
        with Digests(self.results) as digests:
            contents = [digests[path] for path in self.simulator.trace_files(self.trace)]
        return short_digest(self.measurement().settings(), contents)

    def trace_change(self) -> str | None:
        same = read_json(self.folder / IDENTITY, 1)["made_from"] == self.trace_digest()
        return None if same else f"{self.trace} or a setting changed"

    def digest(self) -> str:
        """Captures and simulations are kept under it."""
        if self.kind is None:
            return file_sha256(self.folder / "run.json")
        return str(read_json(self.folder / IDENTITY, 1)["digest"])


def _require_trace_takers(settings: WorkloadSettings, designs: Mapping[str, Design]) -> None:
    if unable := [name for name, d in designs.items() if not simulator_of(d).takes_traces]:
        able = " or ".join(name for name, tool in runnable().items() if tool.takes_traces)
        raise InputError(
            f"{settings.name} is a trace, but design {unable[0]} needs a program. List `designs` "
            f"in the config, with the simulator that the trace is for: {able}."
        )


def study_profile(
    results: Path, settings: WorkloadSettings, designs: Mapping[str, Design]
) -> StudyProfile:
    if not isinstance(settings.window, str):
        raise InputError(
            f"{settings.name} has a window, but a study of designs covers the whole run. Remove "
            "the window."
        )
    if trace := settings.trace_file():
        _require_trace_takers(settings, designs)
    groups = {
        simulator_of(design): [d for d in designs.values() if d.simulator == design.simulator]
        for design in designs.values()
    }
    kinds = {tool: tool.profile_kind(own, trace) for tool, own in groups.items()}
    if len(kinds) > 1 and (apart := [tool for tool, kind in kinds.items() if kind is not None]):
        raise InputError(
            f"{apart[0].name} cuts slices of its own, which no other simulator can take. Compare "
            "its designs in a study of their own."
        )
    tool, own = next(iter(groups.items()))
    interval = settings.interval or min(each.interval for each in groups)
    from_markers = not trace and tool.needs_markers(own, trace)
    return StudyProfile(results, interval, trace, tool, kinds[tool], from_markers)
