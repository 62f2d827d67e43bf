"""Markers at the ends of OpenMP parallel regions."""

from collections.abc import Mapping

from phasepoint.backends.base import Launch, MarkerSource
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_openmp.so"


class OpenMP(MarkerSource):
    name = "openmp"
    purpose = "slices at OpenMP regions"
    markers, events = "openmp", "OpenMP regions"
    number, priority = 2, 20
    static_signs = (b"\nlibgomp: ", b"__KMP_REGISTERED_LIB_")

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["openmp.cpp"])

    def wrap(self, launch: Launch) -> None:
        # The source of barriers brings a copy, and a survey attaches both.
        if LIBRARY not in launch.variables.get("LD_PRELOAD", ""):
            launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
