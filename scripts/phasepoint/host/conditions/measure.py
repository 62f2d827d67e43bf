"""Run a timed command steadied, and record what the machine did meanwhile."""

import os
import resource
import statistics
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from phasepoint.host.conditions.record import Conditions, GpuConditions, read_settings
from phasepoint.host.gpu_sensors import GpuSensor, Reading, open_sensors

_GPU_SAMPLE_SECONDS = 0.2
# The kernel counts CPU time in ticks, so less than this may be rounding.
_RESOLUTION_SECONDS = 0.1


@dataclass(frozen=True)
class _Counters:
    clock: float
    own_seconds: float
    busy_seconds: dict[int, float]
    stolen_seconds: dict[int, float]
    throttle_events: dict[int, int]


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
