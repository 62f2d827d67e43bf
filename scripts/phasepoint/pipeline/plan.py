"""Which back ends and flags each step of a workload gets, once its markers are known."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from phasepoint.backends import MARKER_SOURCES, PROFILERS
from phasepoint.backends.base import MarkerSource, Profiler
from phasepoint.backends.files import Files
from phasepoint.formats.workload import MPI_LAUNCHERS
from phasepoint.pipeline.workloads import WorkloadSettings
from phasepoint.support.errors import InputError

DEFAULT_INTERVAL = 10_000_000


def declared_markers(settings: WorkloadSettings) -> str | None:
    """None if only a survey can tell."""
    if bool(settings.profiler) != (settings.cpu_profiler == "command"):
        raise InputError(
            f"config: workloads.{settings.name}: `cpu_profiler: command` and a `profiler` mapping "
            "go together. Give both or neither."
        )
    profiler = PROFILERS.get(settings.cpu_profiler)
    if settings.interval or (profiler and not profiler.follows_markers):
        return "none"
    return None if settings.markers == "auto" else settings.markers


def survey_backends(gpus: int) -> list[str]:
    sources = (source for source in MARKER_SOURCES.values() if gpus or not source.needs_gpu)
    surveyors = (name for source in sources for name in source.surveyors())
    return list(dict.fromkeys(["markers", *surveyors]))


def possible_backends(settings: WorkloadSettings) -> list[str]:
    """All that the workload could need, whatever a survey finds and whichever node it runs on."""
    if markers := declared_markers(settings):
        plan = Plan(settings, markers)
        return sorted({*plan.profile_backends(), *plan.timing_backends(), Files.name})
    on_gpus = (
        settings.model_copy(update={"markers": m}) for m, s in MARKER_SOURCES.items() if s.needs_gpu
    )
    return sorted(set(survey_backends(gpus=1)).union(*map(possible_backends, on_gpus)))


def shared_flags(settings: WorkloadSettings) -> list[str]:
    """For every run of the workload."""
    nvtx = _window(settings).get("nvtx")
    return [f"--option=nvtx_range={nvtx}"] if nvtx else []


def window_flags(settings: WorkloadSettings) -> list[str]:
    if settings.window == "all":
        return ["--all"]
    return [f"--{key}={value}" for key, value in _window(settings).items()]


def _window(settings: WorkloadSettings) -> Mapping[str, str]:
    return {} if isinstance(settings.window, str) else settings.window.model_dump(exclude_none=True)


@dataclass(frozen=True)
class Plan:
    settings: WorkloadSettings
    markers: str

    @property
    def source(self) -> type[MarkerSource] | None:
        return None if self.markers == "none" else MARKER_SOURCES[self.markers]

    @property
    def gpus(self) -> int:
        return int(bool(self.source and self.source.needs_gpu))

    @property
    def metrics(self) -> list[str]:
        if not self.source:
            return []
        return ["wall_ns", "gpu_ns"] if self.source.launches_kernels() else ["wall_ns"]

    @property
    def pilots(self) -> list[str]:
        return self._runs("pilot", self.settings.timing.pilots)

    @property
    def scoring_runs(self) -> list[str]:
        return self._runs("run", self.settings.timing.runs)

    def _runs(self, kind: str, count: int) -> list[str]:
        return [f"{kind}{number + 1}" for number in range(count if self.metrics else 0)]

    def require_times(self) -> None:
        if not self.metrics:
            raise InputError(
                f"{self.settings.name} is cut at instruction counts, which a native run cannot "
                "find, so it has no times. Export its regions, and give the simulator's results "
                "to `phasepoint extrapolate`."
            )

    def timing_backends(self) -> list[str]:
        cpu = PROFILERS.get(self.settings.cpu_profiler) if self.source else None
        return [*self._marker_backends(), *(cpu.timed_with if cpu else ())]

    def _marker_backends(self) -> list[str]:
        nvtx = ["nvtx"] if "nvtx" in _window(self.settings) else []
        return list(dict.fromkeys(["markers", *([self.source.name] if self.source else []), *nvtx]))

    def profile_backends(self) -> list[str]:
        cpu = [self.settings.cpu_profiler] if self.settings.cpu_profiler != "none" else []
        if not cpu and "gpu_ns" not in self.metrics:
            raise InputError(
                f"{self.settings.name} launches no kernels, so with cpu_profiler: none there is "
                "nothing to profile."
            )
        if not self.source:
            if "nvtx" in _window(self.settings):
                raise InputError(
                    f"{self.settings.name} is cut at instruction counts, where window.nvtx has no "
                    "meaning. Remove it, or set `markers: user` to cut at the range's edges."
                )
            return cpu
        gpu = self._gpu_profiler()
        return [
            gpu.name if gpu and b == self.source.name else b for b in self._marker_backends()
        ] + cpu

    def _gpu_profiler(self) -> type[Profiler] | None:
        """The chosen one, if it can follow these markers."""
        profiler = PROFILERS[self.settings.gpu_profiler]
        return profiler if self.source is (profiler.replaces or profiler) else None

    def _gpu_flags(self) -> list[str]:
        profiler, counts = self._gpu_profiler(), self.settings.gpu_counts
        if not profiler or counts == "instructions":
            return []
        if counts not in profiler.counts:
            able = " or ".join(name for name, other in PROFILERS.items() if counts in other.counts)
            raise InputError(
                f"config: workloads.{self.settings.name}: `gpu_counts: {counts}` needs "
                f"`gpu_profiler: {able}`. Remove one of the two settings."
            )
        return [f"--option=gpu_counts={self.settings.gpu_counts}"]

    def profile_flags(self) -> list[str]:
        if self.markers != "none":
            return [*shared_flags(self.settings), *self._gpu_flags()]
        options: dict[str, object] = {"interval": self.settings.interval or DEFAULT_INTERVAL}
        if own := self.settings.profiler:
            options |= own.model_dump(exclude_none=True) | {"command": shlex.join(own.command)}
        return [f"--option={key}={value}" for key, value in options.items()]

    def timing_flags(self, run: str) -> list[str]:
        settings = self.settings
        with_baseline = run in self._runs("run", settings.timing.baselines)
        # `threads` is for each rank, and the launcher binds the ranks itself.
        pinned = settings.threads and Path(settings.words()[0]).stem not in MPI_LAUNCHERS
        return [
            *shared_flags(settings),
            *([f"--threads={settings.threads}"] if pinned else []),
            *([f"--reported-time={settings.reported_time}"] if settings.reported_time else []),
            *(["--baseline"] if with_baseline else []),
        ]

    def select_flags(self, *keys: str) -> list[str]:
        chosen = {key: getattr(self.settings.select, key) for key in keys}
        return [f"--{k.replace('_', '-')}={v}" for k, v in chosen.items() if v is not None]
