"""Each kernel's GPU time from the pipeline's CUPTI timer, for a program that prints none."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from phasepoint.companions.checks.execution import Finished
from phasepoint.companions.checks.status import CheckError, Status
from phasepoint.formats.stamps import read_processes


def is_launch_of(kernel: str, marker: str) -> bool:
    """A marker is the name itself, or mangled, perhaps within namespaces."""
    name = re.escape(kernel)
    return bool(re.match(rf"{name}$|_Z(L?|N\w*?){len(kernel)}{name}", marker))


def timer_environment(library: Path, traces: Path) -> dict[str, str]:
    return {"CUDA_INJECTION64_PATH": str(library.absolute()), "PHASEPOINT_TRACES": str(traces)}


@dataclass(frozen=True)
class Traced(Finished):
    gpu_ns: Mapping[str, int]
    """By marker."""


def with_kernel_times(finished: Finished, traces: Path) -> Traced:
    gpu_ns: Counter[str] = Counter()
    for process in read_processes(traces):
        markers = dict(zip(process.stamps["launch"].tolist(), process.markers, strict=True))
        if untimed := markers.keys() - set(process.kernel_times["launch"].tolist()):
            raise CheckError(Status.ERROR, f"ended before {markers[min(untimed)]} was timed")
        for launch, nanoseconds in process.kernel_times.tolist():
            gpu_ns[markers.get(launch, "")] += nanoseconds
    return Traced(finished.wall_ms, finished.stdout, finished.stderr, gpu_ns)


@dataclass(frozen=True)
class KernelClock:
    kernels: Sequence[str] | None = None
    """None for every launch of the program."""

    def read_ms(self, finished: Finished) -> float:
        assert isinstance(finished, Traced)
        total = sum(
            nanoseconds
            for marker, nanoseconds in finished.gpu_ns.items()
            if self.kernels is None or any(is_launch_of(name, marker) for name in self.kernels)
        )
        if not total:
            which = " or ".join(self.kernels or ["any kernel"])
            raise CheckError(Status.ERROR, f"made no launch of {which} that the timer saw")
        return total / 1e6
