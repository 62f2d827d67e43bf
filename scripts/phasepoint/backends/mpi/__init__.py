"""Markers at MPI's world-wide collectives."""

import shutil
from collections.abc import Iterator, Mapping

from phasepoint.backends.base import Launch, MarkerSource
from phasepoint.formats.workload import MPI_LAUNCHERS
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_mpi.so"


class MPI(MarkerSource):
    name = "mpi"
    purpose = "slices at MPI collectives"
    markers, events = "mpi", "MPI collectives"
    number, priority = 5, 20
    static_signs = (b"MPIR_CVAR_BARRIER_INTRA_ALGORITHM", b"ompi_mpi_init: ")

    @classmethod
    def fixes(cls) -> Iterator[str]:
        yield from super().fixes()
        if not any(map(shutil.which, MPI_LAUNCHERS)):
            yield "Put mpirun on the PATH."

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["collectives.cpp"])

    def wrap(self, launch: Launch) -> None:
        launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
