"""A design for the user's own build of Accel-Sim."""

import shlex
import shutil
from pathlib import Path

from pydantic import Field, PositiveInt

from phasepoint.formats.sections import Paths, Text, Words
from phasepoint.simulators.accel_sim.config import Config, read_config
from phasepoint.simulators.design import Design, find_program
from phasepoint.support.errors import InputError

POST_PROCESSOR = "post-traces-processing"
_LIMITS = ("-gpgpu_max_cycle", "-gpgpu_max_insn", "-gpgpu_max_cta", "-gpgpu_max_completed_cta")


class AccelSimDesign(Design):
    binary: Text = Field(description="Name your accel-sim.out.")
    arguments: Words = Field(description="Give its options, such as [-config, gpgpusim.config].")
    metrics: Paths = Field(default=[], description="List more counts from its log.")
    tracer: Text | None = Field(None, description="Name your tracer_tool.so.")
    max_warmup: PositiveInt = Field(256, description="It is the launches traced before a region.")

    def program(self) -> Path:
        return find_program(self.binary)

    def config(self) -> Config:
        config = read_config(self.arguments)
        if "-trace" in config.options:
            raise InputError("its arguments have -trace. Give that as the workload's `trace`.")
        if config.is_on("-gpgpu_concurrent_kernel_sm"):
            raise InputError(
                "it lets the launches of different streams overlap, so that none has figures of "
                "its own. End its arguments with -gpgpu_concurrent_kernel_sm 0."
            )
        if not config.l2_bytes and config.options.get("-gpgpu_cache:dl2") != "none":
            raise InputError(
                "its arguments do not give the size of the L2, in -gpgpu_cache:dl2 and "
                "-gpgpu_n_mem. Name the GPU's gpgpusim.config after -config."
            )
        if limits := list(filter(config.is_on, _LIMITS)):
            raise InputError(f"{limits[0]} would cut launches short. Set it to 0.")
        return config

    def tracing_tools(self) -> list[Path]:
        """The tracer and its post-processor, if it names one."""
        if not self.tracer:
            return []
        if not (tracer := Path(self.tracer).expanduser().absolute()).is_file():
            raise InputError(f"its tracer {self.tracer} does not exist.")
        beside = tracer.resolve().parent / "traces-processing" / POST_PROCESSOR
        if not (found := shutil.which(beside) or shutil.which(POST_PROCESSOR)):
            raise InputError(f"{POST_PROCESSOR} is neither in {beside.parent} nor on the PATH.")
        return [tracer, Path(found).absolute()]

    def files(self) -> list[Path]:
        return [self.program(), *self.config().files, *self.tracing_tools()]

    def has_same(self, metric: str, other: Design) -> bool:
        same_build = isinstance(other, AccelSimDesign) and other.binary == self.binary
        return same_build and metric == "gpu_sim_insn"

    def describe(self) -> str:
        return shlex.join([self.binary, *self.arguments])
