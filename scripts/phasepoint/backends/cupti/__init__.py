"""CUDA launches through CUPTI: their instruction counts in a profile, their durations otherwise."""

from collections.abc import Mapping

from phasepoint.backends.base import Launch, MarkerSource, Profiler
from phasepoint.host.toolchain import Tool


def _library(role: str) -> str:
    return f"libphasepoint_cupti_{role}.so"


def link_flags(kit: Tool) -> list[str]:
    """For a library that CUDA is to load, and that calls CUPTI."""
    cupti = kit.find_cuda("lib/libcupti.so.*")
    headers = ("cupti_sass_metrics.h", "cuda.h", "crt/host_defines.h")
    return [
        *(f"-isystem{kit.find_cuda(f'include/{h}').parents[h.count('/')]}" for h in headers),
        # CUPTI opens its nvperf libraries by name, and only the older tag is inherited.
        *("-Wl,--disable-new-dtags", "-Xlinker", "-rpath", "-Xlinker", str(cupti.parent)),
        # Without a link to the driver, CUDA skips the library and says nothing.
        *("-Wl,--no-as-needed", str(cupti), str(kit.find_cuda("lib/stubs/libcuda.so"))),
    ]


class Cupti(MarkerSource, Profiler):
    name = "cupti"
    purpose = "CUDA launches: instruction counts and kernel times"
    markers, events = "cuda", "CUDA launches"
    number, priority = 3, 50
    stream, counts = "gpu", ("bursts", "instructions", "branches")
    tools = ("compiler", "cupti")
    needs_gpu = True

    def build(self, tools: Mapping[str, Tool]) -> None:
        flags = link_flags(tools["cupti"])
        for role in ("profiler", "timer"):
            sources = [f"{role}.cpp", "launches.cpp", "activity.cpp"]
            self.compile_library(tools, _library(role), sources, *flags)

    def wrap(self, launch: Launch) -> None:
        library = _library("profiler" if launch.profiling else "timer")
        launch.variables["CUDA_INJECTION64_PATH"] = str(self.folder / library)
        if "gpu_counts" in launch.options:
            launch.variables["PHASEPOINT_GPU_COUNTS"] = launch.options["gpu_counts"]
