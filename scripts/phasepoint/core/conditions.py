"""Run a timed command steadied, record what the machine did meanwhile, and judge that."""

import os
import resource
import statistics
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from phasepoint.core.errors import InputError
from phasepoint.core.files import read_json
from phasepoint.core.gpu_sensors import GpuSensor, Reading, open_sensors

_RECORD_VERSION = 1
_GPU_SAMPLE_SECONDS = 0.2
# Past these, a run's times are doubtful.
_OTHER_CPUS_ON_OURS = 0.2
_OTHER_SHARE_OF_REST = 0.25
_STOLEN_SHARE = 0.02
_CLOCK_SPREAD = 0.05
_THROTTLED_SHARE = 0.05
# The kernel counts CPU time in ticks, so less than this may be rounding.
_RESOLUTION_SECONDS = 0.1


@dataclass(frozen=True)
class GpuConditions:
    """Clocks are those of the samples in which the GPU was busy, and None if there were none."""

    index: int
    name: str
    other_processes: int
    busy_samples: int
    sm_mhz_min: int | None
    sm_mhz_median: int | None
    sm_mhz_max: int | None
    memory_mhz: int | None
    throttled_samples: int
    throttle_reasons: list[str]


@dataclass(frozen=True)
class Conditions:
    """`dataclasses.asdict` gives JSON and `from_json` reads it. Loads are mean numbers of CPUs."""

    seconds: float
    cpus: list[int]
    machine_cpus: int
    turbo: str
    governors: list[str]
    problems: list[str]
    other_load: float
    other_load_elsewhere: float
    stolen_load: float
    cpu_throttle_events: int
    gpus: list[GpuConditions]

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "gpus": [GpuConditions(**gpu) for gpu in fields["gpus"]]})


@dataclass(frozen=True)
class _Counters:
    clock: float
    own_seconds: float
    busy_seconds: dict[int, float]
    stolen_seconds: dict[int, float]
    throttle_events: dict[int, int]


def read_settings(path: Path) -> dict[str, Any]:
    """What `phasepoint steady --record` wrote."""
    settings = read_json(path, _RECORD_VERSION)
    if settings.keys() != {"cpus", "turbo", "governors", "problems"}:
        raise InputError(f"{path}: not a file of `phasepoint steady --record`")
    return settings


def _read_counters() -> _Counters:
    tick = 1 / os.sysconf("SC_CLK_TCK")
    cpu_folder = Path(os.environ.get("PHASEPOINT_SYSFS") or "/sys") / "devices/system/cpu"
    busy, stolen, throttles = {}, {}, {}
    for line in Path("/proc/stat").read_text().splitlines():
        name, *fields = line.split()
        if name.startswith("cpu") and name != "cpu":
            cpu = int(name[3:])
            user, nice, system, _, _, _, _, steal = map(int, fields[:8])
            busy[cpu], stolen[cpu] = (user + nice + system) * tick, steal * tick
            counts = cpu_folder.glob(f"{name}/thermal_throttle/*_throttle_count")
            throttles[cpu] = sum(int(count.read_text()) for count in counts)
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    own = children.ru_utime + children.ru_stime
    return _Counters(time.monotonic(), own, busy, stolen, throttles)


def _summarise_gpu(sensor: GpuSensor, others: int, readings: Sequence[Reading]) -> GpuConditions:
    busy = [reading for reading in readings if reading.busy]
    clocks = [reading.sm_mhz for reading in busy]
    return GpuConditions(
        index=sensor.index,
        name=sensor.name,
        other_processes=others,
        busy_samples=len(busy),
        sm_mhz_min=min(clocks, default=None),
        sm_mhz_median=statistics.median_low(clocks) if clocks else None,
        sm_mhz_max=max(clocks, default=None),
        memory_mhz=max((reading.memory_mhz for reading in busy), default=None),
        throttled_samples=sum(bool(reading.throttles) for reading in busy),
        throttle_reasons=sorted({reason for reading in busy for reason in reading.throttles}),
    )


class SteadyRun:
    """Start one `wrap`ped command inside the block and wait for it; then read `conditions`.

    `launcher` is the output of `phasepoint machine-build steady`. `cores` pins; None does not.
    """

    conditions: Conditions

    def __init__(
        self, launcher: Path, cores: int | None = None, tune: bool = False, gpu: bool = False
    ) -> None:
        self._prefix = [str(launcher.absolute())] + ["--tune"] * tune
        if cores is not None:
            self._prefix.append(f"--cores={cores}")
        self._sensors = open_sensors() if gpu else []
        self._readings: list[list[Reading]] = [[] for _ in self._sensors]
        self._ended = threading.Event()
        self._sampler = threading.Thread(target=self._sample_gpus, daemon=True)

    def wrap(self, command: Iterable[str | Path]) -> list[str]:
        return [*self._prefix, f"--record={self._record}", "--", *map(str, command)]

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="phasepoint-")
        self._record = Path(self._scratch.name) / "settings.json"
        self._others = [sensor.count_processes() for sensor in self._sensors]
        self._before = _read_counters()
        self._sampler.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        after = _read_counters()
        self._ended.set()
        self._sampler.join()
        with self._scratch:
            if failure is None:
                self.conditions = self._summarise(self._before, after)

    def _sample_gpus(self) -> None:
        while self._sensors and not self._ended.wait(_GPU_SAMPLE_SECONDS):
            for sensor, readings in zip(self._sensors, self._readings, strict=True):
                readings.append(sensor.read())

    def _summarise(self, before: _Counters, after: _Counters) -> Conditions:
        settings = read_settings(self._record)
        seconds = after.clock - before.clock
        online = before.busy_seconds.keys() & after.busy_seconds.keys()
        ours = online & set(settings["cpus"])

        def busy(cpus: Iterable[int]) -> float:
            return sum(after.busy_seconds[cpu] - before.busy_seconds[cpu] for cpu in cpus)

        def load(cpu_seconds: float) -> float:
            return round(cpu_seconds / seconds, 3) if cpu_seconds > _RESOLUTION_SECONDS else 0.0

        own = after.own_seconds - before.own_seconds
        return Conditions(
            seconds=round(seconds, 3),
            machine_cpus=len(online),
            other_load=load(busy(ours) - own),
            # A command that sets its own affinity may have left the CPUs that it was given.
            other_load_elsewhere=load(min(busy(online - ours), busy(online) - own)),
            stolen_load=load(sum(after.stolen_seconds[c] - before.stolen_seconds[c] for c in ours)),
            cpu_throttle_events=sum(
                after.throttle_events[cpu] - before.throttle_events[cpu] for cpu in ours
            ),
            gpus=list(map(_summarise_gpu, self._sensors, self._others, self._readings)),
            **settings,
        )


def doubts(runs: Sequence[Conditions]) -> list[str]:
    """A sentence for each way in which these runs' conditions make their times doubtful."""
    return [*_setting_doubts(runs), *_load_doubts(runs), *_gpu_doubts(runs)]


def _setting_doubts(runs: Sequence[Conditions]) -> Iterable[str]:
    for problem in sorted({problem for run in runs for problem in run.problems}):
        # Where there is no such setting, as in most virtual machines, nothing can be mended.
        if not problem.endswith("no such setting"):
            yield f"phasepoint {problem}."
    remedy = "Set machine.tune to true and run with the right to change it."
    if any(run.turbo == "on" for run in runs):
        yield f"Turbo was on, so the CPU's clock followed load and temperature. {remedy}"
    if scaling := sorted({name for run in runs for name in run.governors} - {"performance"}):
        yield f"The CPU governor was {' and '.join(scaling)}, not performance. {remedy}"
    if events := sum(run.cpu_throttle_events for run in runs):
        yield f"The CPU slowed itself for heat {events} times. Check its cooling."


def _load_doubts(runs: Sequence[Conditions]) -> Iterable[str]:
    remedy = "Time again on an idle machine."
    if shared := [run.other_load for run in runs if run.other_load > _OTHER_CPUS_ON_OURS]:
        yield (
            f"Other programs used up to {max(shared):.1f} of the timed CPUs, "
            f"in {len(shared)} of {len(runs)} runs. {remedy}"
        )
    if beside := [
        run.other_load_elsewhere
        for run in runs
        if run.other_load_elsewhere
        > _OTHER_SHARE_OF_REST * max(run.machine_cpus - len(run.cpus), 2)
    ]:
        yield (
            f"Other programs kept up to {max(beside):.1f} of the machine's other CPUs busy, "
            f"and share its caches and memory. {remedy}"
        )
    stolen = max((run.stolen_load / len(run.cpus) for run in runs), default=0)
    if stolen > _STOLEN_SHARE:
        yield f"The hypervisor withheld up to {stolen:.0%} of the CPUs' time. Use a dedicated host."


def _gpu_doubts(runs: Sequence[Conditions]) -> Iterable[str]:
    used = [gpu for run in runs for gpu in run.gpus if gpu.busy_samples]
    for index in sorted({gpu.index for gpu in used}):
        seen = [gpu for gpu in used if gpu.index == index]
        throttled = sum(gpu.throttled_samples for gpu in seen) / sum(g.busy_samples for g in seen)
        if throttled > _THROTTLED_SHARE:
            reasons = ", ".join(sorted({reason for gpu in seen for reason in gpu.throttle_reasons}))
            yield f"GPU {index} was throttled ({reasons}) for {throttled:.0%} of its busy time."
        clocks = [mhz for gpu in seen for mhz in (gpu.sm_mhz_min, gpu.sm_mhz_max) if mhz]
        if clocks and min(clocks) < (1 - _CLOCK_SPREAD) * max(clocks):
            yield (
                f"GPU {index}'s clock moved between {min(clocks)} and {max(clocks)} MHz. "
                f"`phasepoint steady --gpu-clock {index}:MHZ -- COMMAND` holds it still."
            )
        if others := max(gpu.other_processes for gpu in seen):
            yield f"GPU {index} was shared: {others} other process(es) held it before the run."


def describe(runs: Sequence[Conditions]) -> list[tuple[str, str]]:
    """Label and value rows for a report."""
    if not runs:
        return []

    def either(values: Iterable[str]) -> str:
        return " or ".join(sorted(set(values))) or "unknown"

    rows = [
        ("Timed on CPUs", either(", ".join(map(str, run.cpus)) for run in runs)),
        ("Turbo", either(run.turbo for run in runs)),
        ("Governor", either(name for run in runs for name in run.governors)),
        ("Other load on those CPUs", f"up to {max(run.other_load for run in runs):.2f} CPUs"),
    ]
    used = [gpu for run in runs for gpu in run.gpus if gpu.busy_samples]
    for index in sorted({gpu.index for gpu in used}):
        seen = [gpu for gpu in used if gpu.index == index]
        clocks = [mhz for gpu in seen for mhz in (gpu.sm_mhz_min, gpu.sm_mhz_max) if mhz]
        span = "–".join(map(str, sorted({min(clocks, default=0), max(clocks, default=0)})))
        reasons = sorted({reason for gpu in seen for reason in gpu.throttle_reasons})
        throttling = f"throttled by {', '.join(reasons)}" if reasons else "not throttled"
        rows.append((f"GPU {index} clock", f"{span} MHz, {throttling}"))
    return rows
