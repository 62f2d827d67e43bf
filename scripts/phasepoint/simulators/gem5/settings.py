"""A design for gem5: our machine with its options, or the board of a user's script."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from phasepoint.formats.reuse import LINE_BYTES
from phasepoint.formats.secrets import find_secrets, hide_words
from phasepoint.formats.sections import Section, Text, Words, one_of, validated
from phasepoint.simulators.design import Design, Size, find_program, size_text
from phasepoint.support.errors import InputError

INSIDE = Path(__file__).with_name("inside")
_L1_WAYS = 8


def _is_power_of_two(number: float) -> bool:
    return number == int(number) and int(number).bit_count() == 1


class Machine(Section):
    """The parameters of inside/machine.py."""

    cpu: Annotated[str, one_of(["o3", "timing"])] = "o3"
    clock: str = Field(
        default="3GHz", pattern=r"^[1-9]\d*(\.\d+)?[MG]Hz$", description="Write 2.5GHz."
    )
    l1i: Size = 32 << 10
    l1d: Size = 32 << 10
    l2: Size = 1 << 20
    l2_ways: PositiveInt = 16

    @model_validator(mode="after")
    def _has_whole_sets(self) -> Self:
        for size, ways in ((self.l1i, _L1_WAYS), (self.l1d, _L1_WAYS), (self.l2, self.l2_ways)):
            if not _is_power_of_two(size / ways / LINE_BYTES):
                raise ValueError(
                    f"gem5 needs a power of two of sets, and {size_text(size)} in {ways} ways of "
                    f"{LINE_BYTES} bytes has {size / ways / LINE_BYTES:g}"
                )
        return self


class Gem5Design(Design):
    binary: Text = Field(description="Give the path of gem5.opt.")
    arguments: Words = Field(default=[])
    script: Text | None = None
    largest_cache: Size | None = Field(None, description="Warm-up is measured for this size.")
    cores: int = Field(1, ge=1, le=64)
    memory: Size = 512 << 20
    max_warmup: NonNegativeInt | None = Field(None, description="It is a number of instructions.")
    statistics: list[str] = Field(default=[], description="List counts of stats.txt by name.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.script) != bool(self.largest_cache):
            raise ValueError("script and largest_cache go together")
        if self.memory < 1 << 24 or not _is_power_of_two(self.memory):
            raise ValueError("its memory must be a power of two, from 16MiB")
        try:
            self.machine()
        except InputError as error:
            problem = re.sub(r"^config: arguments\.?", "", str(error)).removesuffix(".")
            raise ValueError(f"in its arguments, {problem.lstrip(': ')}") from None
        return self

    def machine(self) -> Machine | None:
        if self.script:
            return None
        words = [part for word in self.arguments for part in word.split("=")]
        if len(words) % 2 or not all(word.startswith("--") for word in words[::2]):
            raise InputError("each option needs one value, as in [--cpu, o3, --l2, 1MiB]")
        names = (word.removeprefix("--").replace("-", "_") for word in words[::2])
        return validated(Machine, dict(zip(names, words[1::2], strict=True)), "arguments")

    def cache_bytes(self) -> int:
        machine = self.machine()
        return max(machine.l1i, machine.l1d, machine.l2) if machine else self.largest_cache or 0

    def executable(self) -> Path:
        return find_program(self.binary)

    def files(self) -> list[Path]:
        script = Path(self.script or INSIDE / "machine.py").absolute()
        if not script.is_file():
            raise InputError(f"its script {self.script} does not exist.")
        return [self.executable(), script]

    def describe(self) -> str:
        if machine := self.machine():
            caches = {"L1I": machine.l1i, "L1D": machine.l1d, "L2": machine.l2}
            sizes = "; ".join(f"{name} {size_text(size)}" for name, size in caches.items())
            cores = f"{self.cores} {machine.cpu} core{'s' * (self.cores > 1)}"
            return f"{cores} at {machine.clock}; {sizes}, {machine.l2_ways} ways"
        words = [str(self.script), *self.arguments]
        return shlex.join(hide_words(words, find_secrets(words, {})))
