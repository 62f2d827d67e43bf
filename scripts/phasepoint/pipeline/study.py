"""The jobs of a study of designs.

A capture's or a simulation's path holds a digest of all that it depends on. So a change leads to
other paths, and one that exists is current unless its simulator read a file that has changed.
"""

from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar

from phasepoint.formats.outcomes import WHOLE, outcome_file, read_outcome
from phasepoint.formats.regions import read_regions
from phasepoint.pipeline.flow import Flow, Wildcards, contents_of, plain_errors
from phasepoint.pipeline.freshness import Freshness
from phasepoint.pipeline.measurements import Measurement
from phasepoint.pipeline.study_profile import StudyProfile, study_profile
from phasepoint.record.digests import Digests
from phasepoint.simulate.designs import (
    DEFAULT_DESIGNS,
    design_digest,
    designs_flag,
    read_designs,
    runnable,
    short_digest,
)
from phasepoint.simulators.design import Design
from phasepoint.support.errors import InputError

RESULTS = [f"designs.{suffix}" for suffix in ("json", "html", "csv", "svg", "pdf")]
SUITE_LOG = "results/.designs.log"
T = TypeVar("T")


def _plainly(method: Callable[[Any, Wildcards], T]) -> Callable[[Any, Wildcards], T]:
    @wraps(method)
    def of_wildcards(self: Any, wildcards: Wildcards) -> T:
        with plain_errors():
            return method(self, wildcards)

    return of_wildcards


@cache
def _region_numbers(path: Path, changed_ns: int) -> dict[int, int]:
    return {region.first_slice: region.region for region in read_regions(path)}


def _folder(wildcards: Wildcards) -> Path:
    return Path("results", wildcards.workload, "designs")


class Study:
    """Its public methods give the fields of the rules in designs.smk."""

    def __init__(self, flow: Flow, fresh: Freshness, checkpoints: Any) -> None:
        self._flow, self._fresh, self._checkpoints = flow, fresh, checkpoints
        with plain_errors():
            self._designs = read_designs(flow.settings.designs or DEFAULT_DESIGNS)
        self._digest = cache(lambda name: design_digest(name, self._designs[name]))
        self._digests = cache(Digests)
        self._profile: Callable[[str], StudyProfile] = cache(
            lambda name: study_profile(Path("results", name), flow.workloads[name], self._designs)
        )

    def _measurement(self, flow: Flow, wildcards: Wildcards) -> Measurement:
        return self._profile(wildcards.workload).measurement()

    def _regions(self, wildcards: Wildcards) -> dict[int, int]:
        """Each one's number, by its slice. Awaits the selection, and so the profile."""
        path = Path(self._checkpoints.select_for_designs.get(workload=wildcards.workload).output[0])
        return _region_numbers(path, path.stat().st_mtime_ns)

    def _profile_digest(self, wildcards: Wildcards) -> str:
        self._regions(wildcards)
        return self._profile(wildcards.workload).digest()

    def _simulations(self, wildcards: Wildcards, name: str) -> Path:
        digest = short_digest(self._digest(name), self._profile_digest(wildcards))
        return _folder(wildcards) / "simulations" / f"{name}-{digest}"

    def _designs_of(self, simulator: str) -> dict[str, Design]:
        return {n: design for n, design in self._designs.items() if design.simulator == simulator}

    def _captures(self, wildcards: Wildcards, simulator: str) -> Path | None:
        tool = runnable()[simulator]
        kind = tool.capture_kind(list(self._designs_of(simulator).values()))
        digest = short_digest(kind, tool.revision, self._profile_digest(wildcards))
        return _folder(wildcards) / "captures" / f"{simulator}-{digest}" if kind else None

    def _capture_list(self, wildcards: Wildcards, simulator: str, place: str) -> Path | None:
        """The output of the job that captures this place, if it needs one."""
        if not (captures := self._captures(wildcards, simulator)):
            return None
        if place != WHOLE:
            return captures / f"{short_digest(sorted(self._regions(wildcards)))}.txt"
        designs, trace = self._designs_of(simulator), self._profile(wildcards.workload).trace
        needed = runnable()[simulator].captures_whole(list(designs.values()), trace)
        return captures / f"{WHOLE}.txt" if needed else None

    def _backends(self, wildcards: Wildcards, simulator: str) -> list[str]:
        return self._flow.built(self._profile(wildcards.workload).backends(runnable()[simulator]))

    def _shared_flags(self, wildcards: Wildcards, simulator: str) -> list[str]:
        folder = _folder(wildcards)
        return [
            *("--outdates", *(str(folder.with_name(name)) for name in RESULTS)),
            *("--backends", *self._backends(wildcards, simulator)),
            f"--workload={folder.with_name('workload.json')}",
            *self._profile(wildcards.workload).flags_for_later_jobs(),
            f"--slices={folder / 'slices.npz'}",
        ]

    def _design(self, wildcards: Wildcards) -> Design:
        name, folder = wildcards.design, f"{wildcards.design}-{wildcards.digest}"
        if name not in self._designs or self._simulations(wildcards, name).name != folder:
            raise InputError(f"Design {name} changed while the study ran. Run it again.")
        return self._designs[name]

    @_plainly
    def profile_inputs(self, wildcards: Wildcards) -> list[str]:
        profile = self._profile(wildcards.workload)
        if not profile.source_flags():
            return self._fresh.inputs(self._measurement)(wildcards)
        inputs = [
            str(profile.results / "workload.json"),
            *self._backends(wildcards, profile.simulator.name),
        ]
        if profile.trace:
            return self._fresh.unless_made(profile.folder, inputs, profile.trace_change)
        names = ("profile", "vectors.npz", "markers.txt", "blocks.csv.gz", "profile.json")
        return [*inputs, *(str(profile.results / name) for name in names)]

    @_plainly
    def profile_flags(self, wildcards: Wildcards) -> list[str]:
        profile = self._profile(wildcards.workload)
        flags = [*self._fresh.flags(self._measurement)(wildcards), *profile.source_flags()]
        return flags + ([f"--made-from={profile.trace_digest()}"] if profile.trace else [])

    def profile_designs(self, wildcards: Wildcards, output: object) -> str:
        """Snakemake leaves out of its records a param that takes `output`."""
        return designs_flag(self._designs)

    @_plainly
    def profile_folder(self, wildcards: Wildcards) -> str:
        return str(self._profile(wildcards.workload).folder)

    @_plainly
    def gpus_needed(self, wildcards: Wildcards) -> int:
        from_markers = self._profile(wildcards.workload).from_markers
        return self._flow.gpus_needed(wildcards) if from_markers else 0

    @_plainly
    def select_flags(self, wildcards: Wildcards) -> list[str]:
        chosen = self._flow.workloads[wildcards.workload].select
        given = chosen.model_dump(include={"regions", "seed", "target_error"}, exclude_unset=True)
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items() if value]
        return [*flags, designs_flag(self._designs)]

    @_plainly
    def capture_inputs(self, wildcards: Wildcards) -> list[str]:
        captures = _folder(wildcards) / "captures" / f"{wildcards.simulator}-{wildcards.digest}"
        inputs = [
            str(_folder(wildcards) / "regions.csv"),
            *self._backends(wildcards, wildcards.simulator),
        ]
        return self._fresh.unless_made(captures / f"{wildcards.selection}.txt", inputs)

    @_plainly
    def capture_flags(self, wildcards: Wildcards) -> list[str]:
        return [
            *self._shared_flags(wildcards, wildcards.simulator),
            *[f"--regions={_folder(wildcards) / 'regions.csv'}"] * (wildcards.selection != WHOLE),
            designs_flag(self._designs_of(wildcards.simulator)),
        ]

    @_plainly
    def simulation_inputs(self, wildcards: Wildcards) -> list[str]:
        simulator, place = self._design(wildcards).simulator, wildcards.get("slice", WHOLE)
        inputs = [str(_folder(wildcards) / "slices.npz"), *self._backends(wildcards, simulator)]
        if listed := self._capture_list(wildcards, simulator, place):
            inputs.append(str(listed))
        output = outcome_file(self._simulations(wildcards, wildcards.design), place)
        return self._fresh.unless_made(output, inputs, lambda: self._change(wildcards, output))

    def _change(self, wildcards: Wildcards, outcome: Path) -> str | None:
        with self._digests(_folder(wildcards).parent) as now:
            changed = (
                name for name, was in read_outcome(outcome).files.items() if now[name] != was
            )
            return next((f"{name} of design {wildcards.design} changed" for name in changed), None)

    @_plainly
    def simulation_flags(self, wildcards: Wildcards) -> list[str]:
        design, place = self._design(wildcards), wildcards.get("slice", WHOLE)
        flags = [
            *self._shared_flags(wildcards, design.simulator),
            designs_flag({wildcards.design: design}),
            f"--digest={self._digest(wildcards.design)}",
            f"--slice={place}",
        ]
        if listed := self._capture_list(wildcards, design.simulator, place):
            flags.append(f"--capture={listed.parent / 'captured' / place}")
        if place != WHOLE:
            flags.append(f"--region={self._regions(wildcards).get(int(place))}")
        return flags

    @_plainly
    def outcomes(self, wildcards: Wildcards) -> list[str]:
        # A design whose files are missing is refused before the program is profiled.
        for name in self._designs:
            self._digest(name)
        places: list[int | str] = [
            *self._regions(wildcards),
            *[WHOLE] * self._flow.settings.validate_designs,
        ]
        folders = [self._simulations(wildcards, name) for name in self._designs]
        return [str(outcome_file(folder, place)) for folder in folders for place in places]

    @_plainly
    def estimate_flags(self, wildcards: Wildcards) -> list[str]:
        return [
            *("--simulations", *(str(self._simulations(wildcards, n)) for n in self._designs)),
            *["--validate"] * self._flow.settings.validate_designs,
            f"--name={self._flow.workloads[wildcards.workload].name}",
            designs_flag(self._designs),
        ]

    def suite(self) -> list[str]:
        """The config's workloads. With none, the studies that `phasepoint run` has finished."""
        if self._flow.settings.workloads:
            return [f"results/{name}/designs.json" for name in self._flow.workloads.wanted]
        return sorted(map(str, Path("results").glob("*/designs.json")))

    @_plainly
    def suite_inputs(self, wildcards: Wildcards) -> list[str]:
        if not self.suite():
            raise InputError("There are no studies to show. List `workloads` in the config.")
        for path in (Path("results", name) for name in RESULTS[1:]):
            if path.exists() and not Path(SUITE_LOG).exists():
                raise InputError(f"{path} is not from this pipeline, and would be lost. Move it.")
        return self.suite() if self._flow.settings.workloads else []

    def suite_contents(self, wildcards: Wildcards) -> list[str]:
        """Of the studies that are not inputs."""
        own = [] if self._flow.settings.workloads else self.suite()
        return contents_of(str(Path(file).absolute()) for file in own)
