"""Markers at the ends of OpenMP parallel regions."""

from collections.abc import Mapping

from phasepoint.backends.base import Backend, Launch
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_openmp.so"


class OpenMP(Backend):
    name = "openmp"
    purpose = "slices at OpenMP regions"

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["openmp.cpp"])

    def wrap(self, launch: Launch) -> None:
        launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
