"""OpenCL launches through a layer: their durations, and in a profile their shapes."""

from collections.abc import Mapping

from phasepoint.core.toolchain import Tool
from phasepoint.recording.backends.base import Backend, Launch

LIBRARY = "libphasepoint_opencl.so"


class OpenCL(Backend):
    name = "opencl"
    purpose = "OpenCL launches: shapes and kernel times"

    def build(self, tools: Mapping[str, Tool]) -> None:
        # The loader may unload its layers while our exit handler is still to run.
        self.compile_library(tools, LIBRARY, ["layer.cpp"], "-Wl,-z,nodelete")

    def wrap(self, launch: Launch) -> None:
        launch.add_to_list("OPENCL_LAYERS", self.folder / LIBRARY)
        if launch.profiling:
            launch.variables["PHASEPOINT_SHAPES"] = "1"
