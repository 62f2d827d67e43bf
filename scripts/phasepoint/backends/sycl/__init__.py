"""SYCL launches through XPTI, on any of DPC++'s devices: their durations, and their shapes."""

from collections.abc import Mapping
from pathlib import Path

from phasepoint.backends.base import Backend, Launch, MarkerSource
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_sycl.so"
DISPATCHER = "libxptifw.so"


def _subscribe(launch: Launch, dispatcher: str, subscriber: Path) -> None:
    launch.variables |= {
        "XPTI_TRACE_ENABLE": "1",
        "XPTI_FRAMEWORK_DISPATCHER": dispatcher,
        "XPTI_SUBSCRIBERS": str(subscriber),
        "UR_ENABLE_LAYERS": "UR_LAYER_TRACING",
    }


class SYCL(MarkerSource):
    name = "sycl"
    purpose = "SYCL launches: shapes and kernel times"
    markers, events = "sycl", "SYCL launches"
    number, priority = 6, 30
    tools = ("compiler", "dpcpp")

    @classmethod
    def surveyors(cls) -> list[str]:
        return [SYCLSurvey.name]

    def build(self, tools: Mapping[str, Tool]) -> None:
        kit = tools["dpcpp"]
        dispatcher, loader = kit.find(f"lib/{DISPATCHER}"), kit.find("lib/libur_loader.so")
        self.compile_library(
            tools,
            LIBRARY,
            ["subscriber.cpp"],
            f"-idirafter{kit.find('include/xpti').parent}",
            f"-idirafter{kit.find('include/sycl/ur_api.h', 'include/ur_api.h').parent}",
            *(dispatcher, loader, f'-DBUILT_FOR="{loader.resolve().name}"', "-Wl,-z,nodelete"),
            *("-Xlinker", "-rpath", "-Xlinker", dispatcher.parent),
        )
        (self.folder / DISPATCHER).symlink_to(dispatcher)

    def wrap(self, launch: Launch) -> None:
        _subscribe(launch, str((self.folder / DISPATCHER).readlink()), self.folder / LIBRARY)
        if launch.profiling:
            launch.variables["PHASEPOINT_SHAPES"] = "1"


class SYCLSurvey(Backend):
    """Only a program that turns out to launch through SYCL should need DPC++ installed."""

    name = "sycl_survey"
    purpose = "tells whether a program has SYCL launches"

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["probe.cpp"], SYCL.definition(), "-Wl,-z,nodelete")

    def wrap(self, launch: Launch) -> None:
        # Given by name, the dispatcher is found beside the program's own runtime.
        _subscribe(launch, DISPATCHER, self.folder / LIBRARY)
