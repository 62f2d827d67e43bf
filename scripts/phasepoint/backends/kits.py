"""Vendors' kits. No package registry has them, so only the user's config can supply one."""

from dataclasses import dataclass
from pathlib import Path

from phasepoint.host.toolchain import Tool
from phasepoint.support.errors import InputError


@dataclass(frozen=True)
class Kit:
    title: str
    source: str
    header: str
    """A file of the kit, from its top folder."""


KITS = {
    "nvbit": Kit("NVBit", "https://github.com/NVlabs/NVBit/releases", "core/nvbit.h"),
    "pin": Kit("Pin", "Intel", "source/include/pin/pin.H"),
}


def kit_advice(name: str) -> str:
    kit = KITS[name]
    return (
        f"Get {kit.title} from {kit.source}, unpack it, and set tools.{name} in the config to "
        f"the folder that holds {kit.header}."
    )


def kit_folder(tool: Tool) -> Path:
    for prefix in map(Path, tool.prefixes):
        if (prefix / KITS[tool.name].header).is_file():
            return prefix
    raise InputError(
        f"tools.{tool.name}: {' or '.join(tool.prefixes)} is not the kit. {kit_advice(tool.name)}"
    )
