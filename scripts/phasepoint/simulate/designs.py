"""The config's `designs`, each checked by its own simulator."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from phasepoint.formats.sections import validated
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.design import Design
from phasepoint.simulators.registry import simulators
from phasepoint.support.errors import InputError
from phasepoint.support.files import file_sha256

IDENTITY = "identity.json"
"""In the folder of a simulator's own profile."""
DEFAULT_DESIGNS = {
    "small": {"simulator": "model", "l2": {"size": "256KiB", "ways": 8}},
    "large": {"simulator": "model", "l2": {"size": "2MiB", "ways": 16}},
}


def runnable() -> dict[str, Runnable[Any]]:
    return {name: tool for name, tool in simulators().items() if isinstance(tool, Runnable)}


def simulator_of(design: Design) -> Runnable[Any]:
    return runnable()[design.simulator]


def read_designs(given: Mapping[str, Mapping[str, Any]]) -> dict[str, Design]:
    designs = {}
    for name, entry in given.items():
        simulator = str(entry.get("simulator", "")).lower()
        if simulator not in runnable():
            raise InputError(
                f"config: designs.{name}.simulator must be {' or '.join(runnable())}. Any "
                "simulator that can skip, warm up and measure by instruction counts can be run as "
                "a `command`."
            )
        settings = runnable()[simulator].settings
        designs[name] = validated(settings, {**entry, "simulator": simulator}, "designs", name)
    return designs


def designs_flag(designs: Mapping[str, Design]) -> str:
    content = {name: design.model_dump(exclude_unset=True) for name, design in designs.items()}
    return f"--designs={json.dumps(content)}"


def parse_designs(text: str) -> dict[str, Design]:
    return read_designs(json.loads(text))


@cache
def _contents(path: Path, changed_ns: int) -> str:
    return file_sha256(path)


def short_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def design_digest(name: str, design: Design) -> str:
    """Of all that decides its results, but the program."""
    try:
        contents = [_contents(path, path.stat().st_ctime_ns) for path in design.files()]
    except InputError as error:
        raise InputError(f"config: designs.{name}: {error}") from None
    settings = design.model_dump(exclude={"timeout"})
    return short_digest(simulator_of(design).revision, settings, contents)
