"""A port as the config declares it."""

import hashlib
import json
import os
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path

from phasepoint.companions.checks.execution import DEFAULT_TIMEOUT_S, split_command
from phasepoint.companions.checks.includes import with_headers
from phasepoint.companions.ports.settings import PortEntry, Ports
from phasepoint.formats.config import read_config
from phasepoint.formats.sections import validated
from phasepoint.support.errors import InputError
from phasepoint.support.files import file_sha256
from phasepoint.support.shipped import ROOT

EXAMPLES = ROOT / "benchmarks" / "ports"
VARIANTS = {"cpp": "C++", "cuda": "CUDA", "sycl": "SYCL"}


@dataclass(frozen=True)
class Port:
    name: str
    sources: dict[str, list[str]]
    """By variant. A port may lack CUDA or SYCL."""
    arguments: list[str]
    headers: list[str] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)
    inputs: list[str] = field(default_factory=list)
    description: str = ""
    mode: str = "auto"
    atol: float | None = None
    rtol: float = 0.0
    max_ulp: int | None = None
    threshold_dbfs: float = -96.0
    dtype: str | None = None
    suffix: str | None = None
    ignore: list[str] = field(default_factory=list)
    report_regex: str | None = None
    report_unit: str = "ms"
    timeout: float = DEFAULT_TIMEOUT_S

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def files(self, variant: str) -> list[str]:
        """With the user's headers that these include, whether or not they are listed."""
        folders = [*self.flags.get(variant, []), *map(os.path.dirname, self.headers)]
        return with_headers([*self.sources[variant], *self.headers], folders)

    def build_settings(self, variant: str) -> "Port":
        """Without what only the check needs, so that a new tolerance compiles nothing."""
        flags = {variant: self.flags.get(variant, [])}
        return Port(self.name, {variant: self.sources[variant]}, [], self.headers, flags)

    def output_key(self, variant: str, input_file: str) -> str:
        """Names an output by all that it was made from, but not by where those files are."""
        paths = filter(None, [*self.files(variant), input_file])
        contents = [file_sha256(Path(path)) for path in paths]
        recipe = [contents, self.flags.get(variant, []), self.arguments]
        return f"{variant}-{hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:24]}"


def port_from_json(text: str) -> Port:
    return Port(**json.loads(text))


def _declare(name: str, entry: PortEntry, folder: Path) -> Port:
    def paths(names: list[str]) -> list[str]:
        return [str(folder / Path(name).expanduser()) for name in names]

    rest = entry.model_dump(exclude_none=True)
    sources = {variant: paths(rest.pop(variant)) for variant in VARIANTS if variant in rest}
    if len(sources) < 2:
        raise InputError(f"config: ports.programs.{name} needs a cuda or a sycl source.")
    rest["headers"] = paths(rest.get("headers", []))
    usual = "{input} {output}" if rest.get("inputs") else "{output}"
    rest["arguments"] = split_command(rest.get("arguments", usual) or [])
    if ("{input}" in shlex.join(rest["arguments"])) != bool(rest.get("inputs")):
        raise InputError(
            f"config: ports.programs.{name}: inputs and {{input}} in arguments go together, "
            "but only one is given."
        )
    return Port(name, sources, **rest)


def chosen_ports(settings: Ports) -> dict[str, Port]:
    """Those under `check`; without it the user's own, or else the examples."""
    examples = validated(Ports, read_config(EXAMPLES / "ports.yaml")).programs
    own = settings.programs
    ports = {}
    for name in settings.check or own or examples:
        if name in own:
            ports[name] = _declare(name, own[name], Path())
        elif name in examples:
            ports[name] = _declare(name, examples[name], EXAMPLES)
        else:
            known = ", ".join({**own, **examples})
            raise InputError(f"config: ports.check names {name}, but the ports are {known}.")
    return ports
