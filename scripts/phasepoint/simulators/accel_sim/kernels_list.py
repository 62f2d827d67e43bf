"""`kernelslist.g`: the launches of a traced run, and the copies to the GPU between them."""

import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

NAME = "kernelslist.g"
NO_GRAPHS = (
    "Accel-Sim's tracer numbers the kernels of a CUDA graph once, as it is made, and cannot trace "
    "a chosen replay. Run the program without graphs: XLA_FLAGS=--xla_gpu_enable_command_buffer= "
    "for JAX, or torch.compile's default mode."
)
_SUFFIX = re.compile(r"\.(traceg|traceg\.xz|tracez)$")
_COPY = re.compile(r"MemcpyHtoD\s*,\s*((?:0x)?[0-9a-f]+)\s*,\s*(\d+)", re.IGNORECASE)
_ID = re.compile(r"kernel-(\d+)\b")


class Copy(NamedTuple):
    address: int
    size: int


Step = Copy | Path
"""A launch is the file of its trace."""


def list_in(trace: Path) -> Path:
    return trace / NAME if trace.is_dir() else trace


def launch_of(name: str) -> int | None:
    """By the tracer's id in a trace's name, which counts from 1."""
    return int(found[1]) - 1 if (found := _ID.match(name)) else None


def range_text(launches: Iterable[int]) -> str:
    """Their ids for the tracer, as in `2 5-8`."""
    ids = enumerate(sorted(launch + 1 for launch in launches))
    runs = [[i for _, i in run] for _, run in groupby(ids, lambda pair: pair[1] - pair[0])]
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _step(path: Path, line: str) -> Step | None:
    """Accel-Sim passes over any line that it does not know."""
    if line.lower().startswith("memcpyhtod"):
        if not (copy := _COPY.fullmatch(line)):
            raise InputError("a copy needs an address and a size")
        return Copy(int(copy[1], 16), int(copy[2]))
    if line.startswith("#") or not (line.startswith("kernel") or ".trace" in line.lower()):
        return None
    if not line.startswith("kernel"):
        raise InputError("Accel-Sim would pass over it, as it does not start with `kernel`")
    if line.endswith((".trace", ".trace.xz")):
        raise InputError(f"that is a raw trace. Run post-traces-processing, and name its {NAME}")
    if not _SUFFIX.search(line):
        raise InputError("a trace's name must end in .traceg, .traceg.xz or .tracez")
    if not (file := path.parent / line).is_file():
        raise InputError("there is no such trace beside the list")
    return file


def read_list(trace: Path) -> list[Step]:
    path, steps = list_in(trace), []
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line.startswith("-kernel name"):
                raise InputError(f"{path}: is one launch's trace. Name the {NAME} that lists it.")
            try:
                step = _step(path, line)
            except InputError as error:
                raise InputError(f"{path}, line {number} ({line!r:.80}): {error}.") from None
            if step:
                steps.append(step)
    if not traces_in(steps):
        raise InputError(
            f"{path}: lists no launch. Name the {NAME} of a run in which the tracer's range "
            "matched some."
        )
    return steps


def traces_in(steps: Iterable[Step]) -> list[Path]:
    return [step for step in steps if isinstance(step, Path)]


def suffix_of(trace: Path) -> str:
    found = _SUFFIX.search(trace.name)
    assert found
    return found[0]


def write_list(folder: Path, steps: Iterable[Step]) -> None:
    """With a link to each trace, numbered from 1. Accel-Sim hands their names to a shell."""
    lines, launches = [], 0
    for step in steps:
        if isinstance(step, Copy):
            lines.append(f"MemcpyHtoD,{step.address:#018x},{step.size}\n")
        else:
            launches += 1
            link = folder / f"kernel-{launches}{suffix_of(step)}"
            link.symlink_to(step.absolute())
            lines.append(f"{link.name}\n")
    (folder / NAME).write_text("".join(lines))
