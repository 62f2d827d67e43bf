"""Compile the programs that steady and measure the machine, for a rule or on first use."""

import argparse
import hashlib
import os
import platform
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import Tool, Word, read_tools, run_tool
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path
from phasepoint.support.shipped import ENVIRONMENTS, NATIVE, user_cache


@dataclass(frozen=True)
class Recipe:
    sources: tuple[str, ...]
    libraries: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()
    cuda: bool = False

    def files(self) -> list[Path]:
        return [path for pattern in self.sources for path in sorted(NATIVE.glob(pattern))]

    def folders(self) -> list[Path]:
        own = {(NATIVE / pattern).parent for pattern in self.sources}
        return sorted(own | {NATIVE / "steady/include"})

    def tools(self) -> list[str]:
        return ["compiler"] + ["nvcc"] * self.cuda + ["benchmark"] * bool(self.libraries)


_HOST = "steady/src/host/*.cpp"
_LAUNCHER = (_HOST, "steady/launcher/*.cpp")
RECIPES = {
    "steady": Recipe(_LAUNCHER),
    "steady-numa": Recipe((*_LAUNCHER, "steady/src/numa.cpp"), ("numa",), ("-DSTEADY_WITH_NUMA",)),
    "topology-cpu": Recipe(("companions/topology/*.cpp",)),
    "topology-gpu": Recipe(("companions/topology/*.cu",), cuda=True),
    "transfers": Recipe(
        (_HOST, "steady/src/*.cpp", "companions/transfers/*.cpp", "companions/transfers/*.cu"),
        ("benchmark", "numa"),
        ("-DSTEADY_WITH_CUDA", "-fopenmp"),
        cuda=True,
    ),
}


def _advice(tool: str) -> str:
    return (
        f"Install it, or run `phasepoint install --environment {ENVIRONMENTS / tool}.yaml "
        f"--output {tool}.json` and add `--tool {tool}.json`."
    )


def _locate(tools: Mapping[str, Tool], tool: str, program: str, variable: str) -> Path:
    if tool in tools:
        return tools[tool].find(f"bin/{program}")
    wanted = os.environ.get(variable) or program
    found = shutil.which(wanted) or shutil.which(wanted, path="/usr/local/cuda/bin")
    if not found:
        raise InputError(f"{wanted} is needed and is not on PATH. {_advice(tool)}")
    return Path(found)


def _compile_command(recipe: Recipe, tools: Mapping[str, Tool]) -> list[Word]:
    compiler = _locate(tools, "compiler", "g++", "CXX")
    words: list[Word] = ["-std=c++17", "-O2", f"-I{NATIVE / 'steady/include'}", *recipe.files()]
    if recipe.libraries and "benchmark" in tools:
        for prefix in tools["benchmark"].prefixes:
            words += [f"-I{prefix}/include", f"-L{prefix}/lib", "-Xlinker", f"-rpath={prefix}/lib"]
    words += [f"-l{library}" for library in recipe.libraries]
    if not recipe.cuda:
        return [compiler, *recipe.host_flags, *words]
    return [
        _locate(tools, "nvcc", "nvcc", "CUDACXX"),
        f"-ccbin={compiler}",
        "-arch=native" if visible_gpus() else "-arch=all-major",
        "-Wno-deprecated-gpu-targets",
        *(f"-Xcompiler={flag}" for flag in recipe.host_flags),
        *words,
    ]


def build_program(name: str, tools: Mapping[str, Tool], output: Path) -> None:
    recipe = RECIPES[name]
    command = _compile_command(recipe, tools)
    with atomic_path(output) as scratch:
        try:
            run_tool([*command, "-o", scratch])
        except InputError as error:
            for library, header in (("Google Benchmark", "benchmark.h"), ("libnuma", "numa.h")):
                if f"{header}: No such file" in str(error):
                    raise InputError(f"{library} is needed. {_advice('benchmark')}") from error
            raise


def cached_program(name: str, tools: Mapping[str, Tool]) -> Path:
    """The program in the user's cache, which several kinds of host may share."""
    recipe = RECIPES[name]
    host = (platform.machine(), platform.libc_ver(), visible_gpus() if recipe.cuda else [])
    digest = hashlib.sha256(repr((host, _compile_command(recipe, tools))).encode())
    for folder in recipe.folders():
        for source in sorted(folder.rglob("*.*")):
            digest.update(source.read_bytes())
    program = user_cache() / f"{name}-{digest.hexdigest()[:16]}"
    if not program.exists():
        print(f"compiling {name} (first use only)", file=sys.stderr)
        build_program(name, tools, program)
    return program


def add_tool_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tool",
        type=Path,
        action="append",
        default=[],
        metavar="RECEIPT",
        help="compile with this tool of `phasepoint install`, not the system's (repeatable)",
    )


def add_program_options(parser: argparse.ArgumentParser) -> None:
    add_tool_option(parser)
    parser.add_argument(
        "--program",
        type=Path,
        help="use this output of `phasepoint machine-build`; compile nothing",
    )


def chosen_program(name: str, args: argparse.Namespace) -> Path:
    return Path(args.program or cached_program(name, read_tools(args.tool))).absolute()


def become(program: Path, words: Sequence[str]) -> NoReturn:
    """Replace this process, so that signals and the exit status need no passing on."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execv(program, [str(program), *words])
    except OSError as error:
        raise InputError(f"{program}: {error.strerror}") from error
