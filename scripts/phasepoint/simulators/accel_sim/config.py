"""Accel-Sim's options, from its arguments and the config files that they name."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_OPTION = re.compile(r"-[A-Za-z]")
_NAMES_A_FILE = re.compile(r"-\w+(config|xml|perf)_file(_name)?")
_POWER_FILE = "accelwattch_sass_sim.xml"
_L2 = re.compile(r"\w:(\d+):(\d+):(\d+),.*")
_MOST_NESTED = 16


@dataclass
class Config:
    options: dict[str, str] = field(default_factory=dict)
    """The last value of each. One that names a file has its whole path."""
    files: list[Path] = field(default_factory=list)

    def is_on(self, option: str) -> bool:
        """A flag may be given without a value."""
        return self.options.get(option, "0") != "0"

    @property
    def l2_bytes(self) -> int:
        """It is 0 if they give none."""
        shape = _L2.fullmatch(self.options.get("-gpgpu_cache:dl2", ""))
        factors = [
            *(shape.groups() if shape else "0"),
            self.options.get("-gpgpu_n_mem", "8"),
            self.options.get("-gpgpu_n_sub_partition_per_mchannel", "1"),
        ]
        return math.prod(int(factor) if factor.isdecimal() else 0 for factor in factors)

    @property
    def keeps_only_l2(self) -> bool:
        """Whether no other cache carries anything from one launch to the next."""
        no_l1 = self.options.get("-gpgpu_cache:dl1") == "none"
        return self.is_on("-gpgpu_perfect_inst_const_cache") and (
            no_l1 or self.is_on("-gpgpu_flush_l1_cache")
        )


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for at, word in enumerate(words):
        if _OPTION.match(word):
            has_value = at + 1 < len(words) and not _OPTION.match(words[at + 1])
            yield word, words[at + 1] if has_value else ""
        elif not at or not _OPTION.match(words[at - 1]):
            raise InputError(f"{word!r:.80} stands where Accel-Sim needs an option.")


def _find(name: str, config: Path | None) -> Path | None:
    """Accel-Sim looks in the working directory, but its own configs mean the files beside them."""
    places = [Path(name).expanduser(), *([config.parent / name] if config else [])]
    return next((place.absolute() for place in places if place.is_file()), None)


def _add(config: Config, words: Sequence[str], within: Sequence[Path]) -> None:
    for option, value in _pairs(words):
        if option != "-config" and not _NAMES_A_FILE.fullmatch(option):
            config.options[option] = value
            continue
        path = _find(value, within[-1] if within else None)
        if path:
            config.files.append(path)
        if option != "-config":
            # Many configs name a file that their other settings leave unread.
            config.options[option] = str(path or value)
        elif not path:
            raise InputError(f"its config file {value} does not exist.")
        elif len(within) > _MOST_NESTED:
            raise InputError(f"its config file {value} includes itself.")
        else:
            with open_text(path) as file:
                text = " ".join(line.partition("#")[0] for line in file)
            inner = [" ".join(quoted.split()) or bare for quoted, bare in _WORD.findall(text)]
            _add(config, inner, [*within, path])


def read_config(arguments: Sequence[str]) -> Config:
    config = Config()
    _add(config, arguments, [])
    if config.is_on("-power_simulation_enabled") and "-accelwattch_xml_file" not in config.options:
        for file in config.files[:1]:
            if _find(_POWER_FILE, file):
                _add(config, ["-accelwattch_xml_file", _POWER_FILE], [file])
    return config


def config_text(config: Config) -> str:
    quoted = {k: f'"{v}"' if " " in v else v for k, v in config.options.items()}
    return "".join(f"{option} {value}\n" for option, value in quoted.items())
