"""The marks `begin` and `end` at the edges of one NVTX range."""

from collections.abc import Mapping

from phasepoint.backends.base import Backend, Launch
from phasepoint.backends.markers import Markers
from phasepoint.host.toolchain import Tool
from phasepoint.support.errors import InputError

LIBRARY = "libphasepoint_nvtx.so"


class NVTX(Backend):
    name = "nvtx"
    purpose = "a region of interest from an NVTX range"
    tools = ("compiler", "nvtx")

    def build(self, tools: Mapping[str, Tool]) -> None:
        headers = tools["nvtx"].find_cuda("include/nvtx3/nvToolsExt.h").parents[1]
        # After the compiler's own, since the folder may be /usr/include.
        self.compile_library(
            tools, LIBRARY, ["ranges.cpp"], Markers.definition(), f"-idirafter{headers}"
        )

    def wrap(self, launch: Launch) -> None:
        if not launch.options.get("nvtx_range"):
            raise InputError("The nvtx back end needs --option nvtx_range=NAME.")
        launch.variables["NVTX_INJECTION64_PATH"] = str(self.folder / LIBRARY)
        launch.variables["PHASEPOINT_NVTX_RANGE"] = launch.options["nvtx_range"]
