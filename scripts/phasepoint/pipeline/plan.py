"""Which back ends and flags each step of a workload gets, once its markers are known."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from phasepoint.backends import MARKER_SOURCES, PROFILERS
from phasepoint.backends.base import MarkerSource, Profiler
from phasepoint.backends.files import Files
from phasepoint.backends.native import Native
from phasepoint.backends.valgrind import Valgrind
from phasepoint.formats.survey import Site, Survey, sites_as_text
from phasepoint.formats.workload import MPI_LAUNCHERS
from phasepoint.pipeline.workloads import WorkloadSettings
from phasepoint.support.errors import InputError

DEFAULT_INTERVAL = 10_000_000
BACK_ENDS = "back ends"
"""The key under which a measurement's settings list them."""


def declared_markers(settings: WorkloadSettings) -> str | None:
    """None if only a survey can tell."""
    if bool(settings.profiler) != (settings.cpu_profiler == "command"):
        raise InputError(
            f"config: workloads.{settings.name}: `cpu_profiler: command` and a `profiler` mapping "
            "go together. Give both or neither."
        )
    _check_native(settings)
    profiler = PROFILERS.get(settings.cpu_profiler)
    if settings.interval or (profiler and not profiler.follows_markers):
        return "none"
    return None if settings.markers in ("auto", Native.markers) else settings.markers


def counts_exactly(settings: WorkloadSettings) -> bool:
    """Such a profiler cannot cut at markers that were found in the program's code."""
    return settings.cpu_profiler not in ("auto", Native.name)


def _check_native(settings: WorkloadSettings) -> None:
    in_intervals = settings.interval or settings.markers == "none"
    if settings.cpu_profiler == Native.name and in_intervals:
        raise InputError(
            f"config: workloads.{settings.name}: `cpu_profiler: native` counts no instructions, so "
            "it cannot cut at intervals. Remove one of the two settings."
        )
    if settings.markers == Native.markers and counts_exactly(settings):
        raise InputError(
            f"config: workloads.{settings.name}: `markers: loops` needs `cpu_profiler: native`. "
            "Remove one of the two settings."
        )


def survey_backends(gpus: int) -> list[str]:
    sources = (source for source in MARKER_SOURCES.values() if gpus or not source.needs_gpu)
    surveyors = (name for source in sources for name in source.surveyors())
    return list(dict.fromkeys(["markers", *surveyors]))


def possible_backends(settings: WorkloadSettings) -> list[str]:
    """All that the workload could need, whatever a survey finds and whichever node it runs on."""
    if markers := declared_markers(settings):
        plan = Plan(settings, markers)
        backends = {*plan.profile_backends(), *plan.fallback(), *plan.timing_backends()}
        # An exact profile is kept.
        kept = [Valgrind.name, *Valgrind.timed_with] * (
            settings.cpu_profiler == "auto" and plan.gpus
        )
        return sorted({*backends, *kept, Files.name})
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
    survey: Survey | None = None

    @classmethod
    def after(cls, settings: WorkloadSettings, survey: Survey) -> "Plan":
        if not counts_exactly(settings):
            return cls(settings, survey.markers, survey)
        markers = "none" if survey.markers == Native.markers else survey.markers
        return cls(settings, markers, replace(survey, sites=[]))

    @property
    def sites(self) -> list[Site]:
        return self.survey.sites if self.survey else []

    @property
    def cpu_profiler(self) -> str:
        if self.settings.cpu_profiler != "auto":
            return self.settings.cpu_profiler
        is_needed = self.source and self.survey and (self.survey.native or self.sites)
        # A GPU's host is often Python, and under Valgrind it would not keep the device busy.
        return Native.name if is_needed or self.gpus else Valgrind.name

    @property
    def gpu_counts(self) -> str | None:
        """None if no GPU profiler follows these markers."""
        if not (profiler := self._gpu_profiler()):
            return None
        return (
            profiler.counts[0] if self.settings.gpu_counts == "auto" else self.settings.gpu_counts
        )

    def fallback(self) -> list[str]:
        """The back ends that take Valgrind's place if it fails, and run what is then timed."""
        may_fail = self.settings.cpu_profiler == "auto" and self.cpu_profiler == Valgrind.name
        return [Native.name, *Valgrind.timed_with] if may_fail and self.source else []

    @property
    def profile_is_pilot(self) -> bool:
        """Counting a device's instructions would change the times."""
        is_native = self.cpu_profiler == Native.name and self.metrics == ["wall_ns"]
        return is_native and self.settings.timing.pilots > 0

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
        """Those that are timing runs."""
        return self._runs("pilot", self.settings.timing.pilots - self.profile_is_pilot)

    @property
    def all_pilots(self) -> list[str]:
        return ["profile"] * self.profile_is_pilot + self.pilots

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
        cpu = PROFILERS.get(self.cpu_profiler) if self.source else None
        return [*self._marker_backends(), *(cpu.timed_with if cpu else ())]

    def _marker_backends(self) -> list[str]:
        nvtx = ["nvtx"] if "nvtx" in _window(self.settings) else []
        sources = ([self.source.name] if self.source else []) + [Native.name] * bool(self.sites)
        return list(dict.fromkeys(["markers", *sources, *nvtx]))

    def _marker_flags(self) -> list[str]:
        found = [f"--option=sites={sites_as_text(self.sites)}"] if self.sites else []
        return [*shared_flags(self.settings), *found]

    def pinning_flags(self) -> list[str]:
        settings = self.settings
        # `threads` is for each rank, and the launcher binds the ranks itself.
        pinned = settings.threads and Path(settings.words()[0]).stem not in MPI_LAUNCHERS
        return [f"--threads={settings.threads}"] if pinned else []

    def profile_backends(self) -> list[str]:
        cpu = [self.cpu_profiler] if self.cpu_profiler != "none" else []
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
            if self.cpu_profiler == Native.name:
                raise InputError(
                    f"{self.settings.name} has no markers, and `cpu_profiler: native` cannot cut "
                    "at intervals. Remove that setting, or give the program a longer run."
                )
            return cpu
        gpu = self._gpu_profiler()
        cutting = (
            gpu.name if gpu and b == self.source.name else b for b in self._marker_backends()
        )
        return list(dict.fromkeys([*cutting, *cpu]))

    def _gpu_profiler(self) -> type[Profiler] | None:
        """The chosen one, if it can follow these markers."""
        profiler = PROFILERS[self.settings.gpu_profiler]
        return profiler if self.source is (profiler.replaces or profiler) else None

    def _gpu_flags(self) -> list[str]:
        profiler, counts = self._gpu_profiler(), self.gpu_counts
        if not profiler or counts == "instructions":
            return []
        if counts not in profiler.counts:
            able = " or ".join(name for name, other in PROFILERS.items() if counts in other.counts)
            raise InputError(
                f"config: workloads.{self.settings.name}: `gpu_counts: {counts}` needs "
                f"`gpu_profiler: {able}`. Remove one of the two settings."
            )
        return [f"--option=gpu_counts={counts}"]

    def profile_flags(self) -> list[str]:
        if self.markers != "none":
            return [*self._marker_flags(), *self._gpu_flags()]
        options: dict[str, object] = {"interval": self.settings.interval or DEFAULT_INTERVAL}
        if own := self.settings.profiler:
            options |= own.model_dump(exclude_none=True) | {"command": shlex.join(own.command)}
        return [f"--option={key}={value}" for key, value in options.items()]

    def timing_flags(self, run: str) -> list[str]:
        settings = self.settings
        with_baseline = run in self._runs("run", settings.timing.baselines)
        return [
            *self._marker_flags(),
            *self.pinning_flags(),
            *([f"--reported-time={settings.reported_time}"] if settings.reported_time else []),
            *(["--baseline"] if with_baseline else []),
        ]

    def select_flags(self, *keys: str) -> list[str]:
        chosen = {key: getattr(self.settings.select, key) for key in keys}
        return [f"--{k.replace('_', '-')}={v}" for k, v in chosen.items() if v is not None]
