"""Every setting, with its default and its limits. docs/configuration.md explains each."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from phasepoint.backends import choices
from phasepoint.formats.sections import Name, Paths, Regex, Section, Text, Word, Words, one_of

_CHOICES = {key: one_of(names) for key, names in choices().items()}
_WrittenFile = Annotated[
    str | None,
    Field(
        pattern=r"^(?![/{]|\.\.?(/|$))(?!.*(/\.\.|\*\*)).+$",
        description="Give the file's name, or a glob, inside the folder {output}.",
    ),
]


_METHODS = ["default", "stratified", "simpoint", "xpupoint", "random"]


class Select(Section):
    regions: PositiveInt = 50
    region_slices: PositiveInt | None = None
    seed: int = Field(0, ge=0)
    method: Annotated[str, one_of(_METHODS)] | None = None
    speedup: float | None = Field(None, ge=1, description="The least net one, for GPU time.")
    target_error: PositiveFloat | None = Field(None, description="It is a percentage.")


class Timing(Section):
    pilots: int = Field(2, ge=0, le=100)
    runs: int = Field(5, ge=1, le=100)
    baselines: int = Field(3, ge=0, le=100)


class OwnProfiler(Section):
    command: Words
    cpu: _WrittenFile = None
    gpu: _WrittenFile = None

    @model_validator(mode="after")
    def _writes_a_file(self) -> Self:
        if not (self.cpu or self.gpu):
            raise ValueError("Name the file that it writes for cpu, gpu or both")
        return self


class Window(Section):
    begin: str | None = None
    end: str | None = None
    nvtx: Text | None = None


def _window(given: object) -> object:
    return Window.model_validate(given) if isinstance(given, Mapping) else str(given).lower()


class Workload(Section):
    command: Words = Field(default=[])
    trace: Text | None = Field(
        None, description="It is a simulator's trace, in place of a command."
    )
    launcher: Words = Field(default=[])
    environment: dict[str, Word] = Field(default={}, description="Give each variable one value.")
    inputs: Paths = Field(default=[], description="List files or folders.")
    stdin: Text | None = Field(None, description="It is a file, which each run reads anew.")
    directory: Text = "."
    scratch: bool = False
    threads: PositiveInt | None = None
    markers: Annotated[str, _CHOICES["markers"]] = "auto"
    interval: int | None = Field(
        None, ge=1000, description="It is a number of instructions; write it in digits."
    )
    window: Annotated[Literal["auto", "all"] | Window, BeforeValidator(_window)] = Field(
        "auto", description="Or give a mapping with begin, end or nvtx."
    )
    cpu_profiler: Annotated[str, _CHOICES["cpu_profiler"]] = "auto"
    profiler: OwnProfiler | None = None
    gpu_profiler: Annotated[str, _CHOICES["gpu_profiler"]] = "cupti"
    gpu_counts: Annotated[str, _CHOICES["gpu_counts"]] = "auto"
    timeout: PositiveFloat = Field(1800, description="It is in seconds.")
    reported_time: Regex | None = None
    description: str = ""
    select: Select = Field(default_factory=Select.model_construct)
    timing: Timing = Field(default_factory=Timing.model_construct)


class Counters(Section):
    metrics: list[Annotated[str, Field(pattern=r"^[\w.]+(/[\w.]+)?$")]] = Field(
        default=[
            "gpu__time_duration.sum",
            "gpc__cycles_elapsed.max",
            "dram__bytes.sum",
            "smsp__inst_executed.sum",
        ],
        min_length=1,
    )
    clock_control: Annotated[str, one_of(["none", "base"])] = "none"


class Machine(Section):
    gpu: Annotated[str, Field(pattern=r"^(auto|none|[0-9]+)$")] = Field(
        "auto", description="Give a GPU's number, `auto` for GPU 0 if there is one, or `none`."
    )
    tune: bool = Field(
        False, description="Say true for no turbo and the performance governor while timing."
    )
    transfer_flags: list[Annotated[str, Field(pattern="^--")]] = Field(
        default=[],
        description="List flags of `phasepoint transfers`, such as --benchmark_filter=a.",
    )


class Node(Section):
    """What is not given is asked of Slurm, or else of this machine."""

    cores: PositiveInt | None = None
    gpus: int | None = Field(None, ge=0)


class Settings(Section):
    workloads: dict[str, Workload] = Field(default={})
    select: Select = Field(default_factory=Select.model_construct)
    timing: Timing = Field(default_factory=Timing.model_construct)
    ncu: Counters = Field(default_factory=Counters.model_construct)
    # Each simulator has a model of its own for these.
    designs: dict[Name, dict[str, Any]] = Field(
        default={}, description="Name each design with letters, digits, _ and -."
    )
    validate_designs: bool = False
    tools_dir: Text = ".phasepoint"
    tools: dict[str, Paths] = Field(
        default={}, description="Give an installation's prefix, or a list of prefixes."
    )
    node: Node = Field(default_factory=Node.model_construct)
    machine: Machine = Field(default_factory=Machine.model_construct)
    # These two companions have models of their own, which load only if their key is given.
    ports: dict[str, Any] = Field(default={})
    optimize: dict[str, Any] = Field(default={})
