"""A design for ChampSim: the user's own binary."""

import shlex
from pathlib import Path

from pydantic import Field, PositiveInt

from phasepoint.formats.secrets import find_secrets, hide_words
from phasepoint.formats.sections import Words
from phasepoint.simulators.design import Design, Size, find_program


class ChampSimDesign(Design):
    binary: str
    arguments: Words = Field(default=[])
    largest_cache: Size = Field(4 << 20, description="Twice as much memory is replayed.")
    warmup: PositiveInt | None = Field(None, description="It is a number of instructions.")

    def program(self) -> Path:
        return find_program(self.binary)

    def files(self) -> list[Path]:
        return [self.program()]

    def describe(self) -> str:
        words = [Path(self.binary).name, *self.arguments]
        return shlex.join(hide_words(words, find_secrets(words, {})))
