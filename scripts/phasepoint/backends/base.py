"""What a back end is: a folder of native/, a way to build it and a way to wrap a command."""

import platform
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import Tool, Word, run_tool
from phasepoint.support.shipped import NATIVE


def is_supported_platform() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


@dataclass
class Launch:
    """One run's command, as the back ends shape it."""

    traces: Path
    profiling: bool
    """False in a timing run, which must stay as close to native as it can."""
    options: Mapping[str, str]
    inherited: Mapping[str, str]
    """The program's own environment."""
    variables: dict[str, str] = field(default_factory=dict)
    wrappers: list[str] = field(default_factory=list)

    def add_to_list(self, variable: str, library: Path) -> None:
        """Put a library first in a colon-separated variable, such as LD_PRELOAD."""
        others = self.variables.get(variable, self.inherited.get(variable))
        self.variables[variable] = f"{library}:{others}" if others else str(library)


class Backend(ABC):
    name: ClassVar[str]
    purpose: ClassVar[str]
    """A few words for `phasepoint doctor`."""
    tools: ClassVar[tuple[str, ...]] = ("compiler",)
    """Names in workflow/envs/, or kits that only the user's config can supply."""
    uses_markers: ClassVar[bool] = True
    """Whether it links to the markers library."""
    needs_gpu: ClassVar[bool] = False

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def fixes(cls) -> Iterator[str]:
        """What the user must do about this machine before it can run. `tools` are checked apart."""
        if not is_supported_platform():
            yield "Use Linux on x86-64."
        if cls.needs_gpu and not visible_gpus():
            yield "Use a machine with an NVIDIA GPU and driver, and check CUDA_VISIBLE_DEVICES."

    @classmethod
    def versions(cls, tools: Mapping[str, Tool]) -> dict[str, str]:
        """Of what it is built with, for reports and messages."""
        return {name: v for tool in tools.values() for name, v in tool.describe().items()}

    @abstractmethod
    def build(self, tools: Mapping[str, Tool]) -> None:
        """Fill `folder`, which lies beside the other back ends' folders."""

    @abstractmethod
    def wrap(self, launch: Launch) -> None: ...

    def explain_failure(self, output: str) -> str | None:
        """Advice for a run that failed with this output, if the back end caused it."""
        return None

    def compile_library(
        self, tools: Mapping[str, Tool], output: str, sources: Sequence[str], *flags: Word
    ) -> None:
        """A library that is safe to load into any program: it brings its own C++ runtime."""
        markers = [f"-L{self.folder.parent / 'markers'}", "-lphasepoint_markers"]
        run_tool(
            [
                tools["compiler"].find("bin/g++"),
                *("-std=c++17", "-O2", "-Wall", "-shared", "-fPIC", "-pthread"),
                *("-fvisibility=hidden", "-static-libstdc++", "-static-libgcc"),
                *("-Wl,--gc-sections", "-Wl,--strip-debug"),
                *(NATIVE / self.name / source for source in sources),
                *("-o", self.folder / output, f"-Wl,-soname,{output}"),
                f"-Wl,--version-script={NATIVE / 'common/exports.map'}",
                *(markers if self.uses_markers else []),
                *("-Wl,-rpath,$ORIGIN/../markers", *flags, "-ldl"),
            ]
        )
