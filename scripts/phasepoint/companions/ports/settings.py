"""The config's `ports`. What a program leaves out takes the default of `Port`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from phasepoint.companions.checks.benchmarking import UNITS_MS
from phasepoint.companions.checks.outputs import DTYPES
from phasepoint.formats.sections import Name, Paths, Regex, Section, Words, one_of

_Sources = Annotated[Paths, Field(min_length=1)]


class PortEntry(Section):
    description: str | None = None
    cpp: _Sources
    cuda: _Sources | None = None
    sycl: _Sources | None = None
    headers: Paths | None = None
    flags: dict[Literal["cpp", "cuda", "sycl"], Words] | None = None
    arguments: str | list[str] | None = None
    inputs: Paths | None = None
    mode: Annotated[str, one_of(["auto", "array", "audio"])] | None = None
    atol: NonNegativeFloat | None = None
    rtol: NonNegativeFloat | None = None
    max_ulp: NonNegativeInt | None = None
    threshold_dbfs: float | None = Field(None, le=0)
    dtype: Annotated[str, one_of(DTYPES)] | None = None
    suffix: str | None = Field(None, pattern=r"^\.?\w+$")
    ignore: list[Regex] | None = None
    report_regex: Regex | None = None
    report_unit: Annotated[str, one_of(UNITS_MS)] | None = None
    timeout: PositiveFloat | None = Field(None, description="It is in seconds.")


class Ports(Section):
    check: list[str] = Field(default=[], description="List the names of ports.")
    install: list[Annotated[str, one_of(["compiler", "nvcc", "dpcpp"])]] = Field(
        default=[], description="List the toolchains to install from conda-forge."
    )
    sycl_device: str = Field(
        "auto",
        pattern=r"^(auto|\S+:\S+)$",
        description="Give auto, or a device such as opencl:cpu, level_zero:0 or cuda:0.",
    )
    outputs_from: Paths = Field(default=[], description="List folders.")
    runs: int = Field(20, ge=1, le=10_000)
    programs: dict[Name, PortEntry] = Field(
        default={}, description="Name a port with letters, digits, - and _."
    )
