"""SYCL launches through XPTI, on any of DPC++'s devices: their durations, and their shapes."""

from collections.abc import Mapping

from phasepoint.backends.base import Launch, MarkerSource
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_sycl.so"
DISPATCHER = "libxptifw.so"


class SYCL(MarkerSource):
    name = "sycl"
    purpose = "SYCL launches: shapes and kernel times"
    markers, events = "sycl", "SYCL launches"
    number, priority = 6, 30
    tools = ("compiler", "dpcpp")

    @classmethod
    def surveyors(cls) -> list[str]:
        return []

    def build(self, tools: Mapping[str, Tool]) -> None:
        kit = tools["dpcpp"]
        dispatcher = kit.find(f"lib/{DISPATCHER}")
        self.compile_library(
            tools,
            LIBRARY,
            ["subscriber.cpp"],
            f"-idirafter{kit.find('include/xpti').parent}",
            f"-idirafter{kit.find('include/sycl/ur_api.h', 'include/ur_api.h').parent}",
            *(dispatcher, kit.find("lib/libur_loader.so"), "-Wl,-z,nodelete"),
            *("-Xlinker", "-rpath", "-Xlinker", dispatcher.parent),
        )
        (self.folder / DISPATCHER).symlink_to(dispatcher)

    def wrap(self, launch: Launch) -> None:
        launch.variables |= {
            "XPTI_TRACE_ENABLE": "1",
            "XPTI_FRAMEWORK_DISPATCHER": str((self.folder / DISPATCHER).readlink()),
            "XPTI_SUBSCRIBERS": str(self.folder / LIBRARY),
            "UR_ENABLE_LAYERS": "UR_LAYER_TRACING",
        }
        if launch.profiling:
            launch.variables["PHASEPOINT_SHAPES"] = "1"
