"""Markers at OpenMP's and POSIX threads' barriers, and at the ends of OpenMP's regions."""

from collections.abc import Mapping
from pathlib import Path

from phasepoint.backends.base import Launch, MarkerSource
from phasepoint.backends.openmp import OpenMP
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_barriers.so"


class Barriers(MarkerSource):
    name = "barriers"
    purpose = "slices at OpenMP and pthread barriers"
    markers, events = "barriers", "barriers"
    number, priority = 7, OpenMP.priority
    refines = OpenMP.markers

    @classmethod
    def source_files(cls) -> list[Path]:
        return list(dict.fromkeys([*super().source_files(), *OpenMP.source_files()]))

    def build(self, tools: Mapping[str, Tool]) -> None:
        OpenMP(self.folder).build(tools)
        self.compile_library(tools, LIBRARY, ["openmp.cpp", "pthread.cpp"])

    def wrap(self, launch: Launch) -> None:
        OpenMP(self.folder).wrap(launch)
        launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
