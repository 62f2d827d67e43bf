"""Markers at MPI's world-wide collectives."""

from collections.abc import Mapping

from phasepoint.core.toolchain import Tool
from phasepoint.recording.backends.base import Backend, Launch

LIBRARY = "libphasepoint_mpi.so"


class MPI(Backend):
    name = "mpi"
    purpose = "slices at MPI collectives"

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["collectives.cpp"])

    def wrap(self, launch: Launch) -> None:
        launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
