"""A design for any simulator that can be run as a command."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeInt, model_validator

from phasepoint.formats.secrets import find_secrets, hide_words
from phasepoint.formats.sections import Paths, Words
from phasepoint.simulators.design import Design, Size
from phasepoint.support.errors import InputError

PROGRAM = "{program}"
_NEEDED = ("{skip}", "{warmup}", "{instructions}", "{output}")


def _is_file(word: str) -> bool:
    return os.path.isfile(word)  # noqa: PTH113 (any text, however long)


class CommandDesign(Design):
    command: Words
    largest_cache: Size = Field(description="Warm-up is measured for a cache of this size.")
    inputs: Paths = Field(default=[], description="List files or folders.")
    max_warmup: NonNegativeInt | None = Field(None, description="It is a number of instructions.")
    counts: list[str] = Field(default=[], description="List the columns that add up.")

    @model_validator(mode="after")
    def _has_placeholders(self) -> Self:
        if missing := [name for name in _NEEDED if name not in " ".join(self.command)]:
            raise ValueError(f"its command lacks {' and '.join(missing)}")
        if PROGRAM in " ".join(self.command[: -1 if self.runs_program else None]):
            raise ValueError(f"{PROGRAM} must be the last word of its command")
        return self

    @property
    def runs_program(self) -> bool:
        return self.command[-1] == PROGRAM

    def words(self) -> list[str]:
        """Before the program, files get their whole paths, since it runs in its own folder."""
        program = shutil.which(self.command[0])
        if not program:
            raise InputError(f"{self.command[0]} is not a program that can be run.")
        words = [str(Path(program).absolute())]
        for word in self.command[1:]:
            flag, equals, value = ("", "", word) if _is_file(word) else word.partition("=")
            words.append(f"{flag}{equals}{Path(value).absolute()}" if _is_file(value) else word)
        return words[:-1] if self.runs_program else [words[0], *self.command[1:]]

    def files(self) -> list[Path]:
        named = (part for word in self.words() for part in (word, word.partition("=")[2]))
        files = [Path(word) for word in named if _is_file(word)]
        for path in map(Path, self.inputs):
            if not path.exists():
                raise InputError(f"its input {path} does not exist.")
            files += sorted(filter(Path.is_file, [path, *path.rglob("*")]))
        return files

    def describe(self) -> str:
        return shlex.join(hide_words(self.command, find_secrets(self.command, {})))
