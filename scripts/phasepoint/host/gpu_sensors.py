"""GPU clocks and throttling, from NVML. Nothing here changes a setting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pynvml

from phasepoint.host.gpus import Gpu, visible_devices

# The reasons for a lower clock that the user did not ask for.
_THROTTLES = {
    pynvml.nvmlClocksThrottleReasonSwPowerCap: "power cap",
    pynvml.nvmlClocksThrottleReasonHwSlowdown: "hardware slowdown",
    pynvml.nvmlClocksThrottleReasonSwThermalSlowdown: "temperature",
    pynvml.nvmlClocksThrottleReasonHwThermalSlowdown: "temperature",
    pynvml.nvmlClocksThrottleReasonHwPowerBrakeSlowdown: "power brake",
}


@dataclass(frozen=True)
class Reading:
    busy: bool
    sm_mhz: int
    memory_mhz: int
    throttles: frozenset[str]


class GpuSensor:
    def __init__(self, gpu: Gpu) -> None:
        self.index, self.name, self._handle = gpu.index, gpu.name, gpu.handle

    def _ask(self, query: Callable[..., Any], *arguments: int) -> Any:
        """0 for what this GPU does not report, as under MIG."""
        try:
            return query(self._handle, *arguments)
        except pynvml.NVMLError:
            return 0

    def read(self) -> Reading:
        reasons = self._ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons)
        use = self._ask(pynvml.nvmlDeviceGetUtilizationRates)
        return Reading(
            busy=bool(use and use.gpu) and not reasons & pynvml.nvmlClocksThrottleReasonGpuIdle,
            sm_mhz=self._ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_SM),
            memory_mhz=self._ask(pynvml.nvmlDeviceGetClockInfo, pynvml.NVML_CLOCK_MEM),
            throttles=frozenset(name for bit, name in _THROTTLES.items() if reasons & bit),
        )

    def count_processes(self) -> int:
        return len(self._ask(pynvml.nvmlDeviceGetComputeRunningProcesses) or ())


def open_sensors() -> list[GpuSensor]:
    return [GpuSensor(gpu) for gpu in visible_devices()]
