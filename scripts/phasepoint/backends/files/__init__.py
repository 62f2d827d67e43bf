"""Follows which files an untimed run reads and writes (native/files)."""

from collections.abc import Mapping
from pathlib import Path

from phasepoint.backends.base import Backend, Launch
from phasepoint.host.toolchain import Tool, run_tool


class Files(Backend):
    name = "files"
    purpose = "which files a program reads and writes"
    uses_markers = False

    @property
    def program(self) -> Path:
        return self.folder / "follow"

    def build(self, tools: Mapping[str, Tool]) -> None:
        flags = ["-std=c++17", "-O2", "-Wall", "-pthread", "-static-libstdc++", "-static-libgcc"]
        source = self.native / self.name / "follow.cpp"
        run_tool([tools["compiler"].find("bin/g++"), *flags, source, "-o", self.program])

    def wrap(self, launch: Launch) -> None:
        """The recorder puts it outside every other back end."""
