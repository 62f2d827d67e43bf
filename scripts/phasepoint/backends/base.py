"""What a back end is, and its two main kinds: sources of markers, and profilers."""

import inspect
import platform
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from phasepoint.formats.stamps import LAUNCH_SOURCES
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
    uses_ptrace: bool = False
    """As a back end's own, for one that needs it only in some runs."""

    def add_to_list(self, variable: str, library: Word) -> None:
        """Put a library first in a colon-separated variable, such as LD_PRELOAD."""
        others = self.variables.get(variable, self.inherited.get(variable))
        self.variables[variable] = f"{library}:{others}" if others else str(library)


class Backend(ABC):
    name: ClassVar[str]
    purpose: ClassVar[str]
    """A few words for `phasepoint doctor`."""
    revision: ClassVar[int] = 1
    """Raise it only when what is recorded changes so that earlier measurements are wrong."""
    native: ClassVar[Path] = NATIVE
    """Holds its C or C++, in a folder of its name."""
    tools: ClassVar[tuple[str, ...]] = ("compiler",)
    """Names in workflow/envs/, or kits that only the user's config can supply."""
    uses_markers: ClassVar[bool] = True
    """Whether it links to the markers library."""
    needs_gpu: ClassVar[bool] = False
    uses_ptrace: ClassVar[bool] = False
    """Whether it may attach as a debugger does, which only one process can."""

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

    @classmethod
    def source_files(cls) -> list[Path]:
        """What it must be built again after."""
        folders = (cls.native / cls.name, NATIVE / "common")
        files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
        return [Path(inspect.getfile(cls)), *sorted(files)]

    def build(self, tools: Mapping[str, Tool]) -> None:  # noqa: B027 (some have nothing to build)
        """Fill `folder`, which lies beside the other back ends' folders."""

    @abstractmethod
    def wrap(self, launch: Launch) -> None: ...

    def finish(self, traces: Path) -> None:  # noqa: B027 (most leave their traces as they are)
        """Called after a profile's run, while the program's files are as it saw them."""

    @classmethod
    def steering(cls, own: Mapping[str, str]) -> dict[str, str]:
        """Variables with which it changes the code that runs. The baseline gets it too, if any."""
        return {}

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
                f"-I{NATIVE}",
                *(self.native / self.name / source for source in sources),
                *("-o", self.folder / output, f"-Wl,-soname,{output}"),
                f"-Wl,--version-script={NATIVE / 'common/exports.map'}",
                *(markers if self.uses_markers else []),
                *("-Wl,-rpath,$ORIGIN/../markers", *flags, "-ldl"),
            ]
        )


class MarkerSource(Backend):
    """Ends slices. It is attached to the survey, to the timing runs and to the profile."""

    markers: ClassVar[str]
    """Its value of the setting `markers`."""
    events: ClassVar[str]
    """What it cuts at, in the plural."""
    number: ClassVar[int]
    """Stands for it in stamps, so it never changes. formats/stamps.py gives the ranges."""
    priority: ClassVar[int]
    """The survey chooses the highest that it sees, and among equals the one seen most often."""
    refines: ClassVar[str | None] = None
    """The `markers` that it passes too. The survey keeps to those unless their slices are long."""
    static_signs: ClassVar[tuple[bytes, ...]] = ()
    """Text of its runtime. A program that holds it calls the runtime past any preloaded library."""

    @classmethod
    def surveyors(cls) -> list[str]:
        """The back ends that tell whether a program has these markers."""
        return [cls.name]

    @classmethod
    def launches_kernels(cls) -> bool:
        return cls.number in LAUNCH_SOURCES

    @classmethod
    def definition(cls) -> str:
        """The compiler's flag that gives native code this source's number."""
        return f"-DPHASEPOINT_SOURCE={cls.number}"

    def compile_library(
        self, tools: Mapping[str, Tool], output: str, sources: Sequence[str], *flags: Word
    ) -> None:
        super().compile_library(tools, output, sources, self.definition(), *flags)


class Profiler(Backend):
    """Writes vectors. It is attached to the profile alone."""

    stream: ClassVar[Literal["cpu", "gpu"]]
    """It is then a value of the setting `cpu_profiler` or `gpu_profiler`."""
    counts: ClassVar[tuple[str, ...]] = ("instructions",)
    """Its values of the setting `gpu_counts`, the default first."""
    replaces: ClassVar[type[MarkerSource] | None] = None
    """The source whose markers it passes itself, as a GPU profiler does."""
    timed_with: ClassVar[tuple[str, ...]] = ()
    """Back ends that the timing runs need, to be like its profile."""
    follows_markers: ClassVar[bool] = True
    """False if it cuts slices of its own, which no timing run can find."""
