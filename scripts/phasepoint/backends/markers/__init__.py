"""The library that numbers and stamps slices. Every marker source calls it."""

from collections.abc import Mapping

from phasepoint.backends.base import Launch, MarkerSource
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_markers.so"


class Markers(MarkerSource):
    name = "markers"
    purpose = "slices at your own marks, and host times"
    markers, events = "user", "marks"
    number, priority = 1, 10
    uses_markers = False

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["markers.cpp"])

    def wrap(self, launch: Launch) -> None:
        launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
        launch.variables["PHASEPOINT_TRACES"] = str(launch.traces)
        if not launch.profiling:
            launch.variables["PHASEPOINT_COUNT_CYCLES"] = "1"
        if "last_slice" in launch.options:
            launch.variables["PHASEPOINT_LAST_SLICE"] = launch.options["last_slice"]
