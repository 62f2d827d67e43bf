"""Installed tools (compiler, Valgrind, CUPTI, ...) and running them."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

FORMAT_VERSION = 1
Word = str | Path


@dataclass(frozen=True)
class Tool:
    """Folders that hold a tool's bin/, lib/ and include/: ours from conda-forge, or the user's."""

    name: str
    prefixes: list[str]
    versions: dict[str, str]

    def describe(self) -> dict[str, str]:
        """For a report: the packages' versions, or where the user's own copy is."""
        return self.versions or {self.name: ", ".join(self.prefixes)}

    def find(self, *patterns: str) -> Path:
        """The first file that matches a glob. An earlier prefix wins, whatever its layout."""
        for prefix in self.prefixes:
            for pattern in patterns:
                for match in sorted(Path(prefix).glob(pattern)):
                    return match
        raise InputError(
            f"{self.name}: found no {patterns[-1]} under {' or '.join(self.prefixes)}. "
            f"Correct tools.{self.name} in the config, or remove it to have the tool installed."
        )

    def find_cuda(self, relative: str) -> Path:
        """A CUDA file such as `include/cuda.h`, in conda's, NVIDIA's or a wheel's layout."""
        return self.find(f"targets/*/{relative}", relative.replace("lib/", "lib64/", 1), relative)


def adopt(name: str, prefixes: list[Path]) -> Tool:
    """The user's own installation of a tool."""
    folders = [prefix.expanduser().absolute() for prefix in prefixes]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"tools.{name} names {folder}, which is not a folder. "
                "Give the installation's prefix: the folder that holds bin/, lib/ or include/."
            )
    return Tool(name, [str(folder) for folder in folders], {})


def write_tool(path: Path, tool: Tool) -> None:
    write_json(path, FORMAT_VERSION, asdict(tool))


def read_tool(path: Path) -> Tool:
    return Tool(**read_json(path, FORMAT_VERSION))


def read_tools(paths: Iterable[Path]) -> dict[str, Tool]:
    return {tool.name: tool for tool in map(read_tool, paths)}


def run_tool(
    words: Sequence[Word], directory: Path | None = None, variables: Mapping[str, str] | None = None
) -> str:
    """Run a build step and return its standard output; a failure shows the end of what it said."""
    command = [str(word) for word in words]
    done = subprocess.run(
        command,
        cwd=directory,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        said = "\n".join((done.stdout + done.stderr).splitlines()[-30:])
        raise InputError(f"`{shlex.join(command)}` failed with status {done.returncode}:\n{said}")
    return done.stdout
