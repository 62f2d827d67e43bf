"""The files through which we tell inside/tasks.py what to do, and it answers."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from phasepoint.simulators.design import Invocation, Source
from phasepoint.simulators.gem5.settings import INSIDE, Gem5Design
from phasepoint.support.errors import InputError

_TASK = "task.json"
# gem5's own record of its configuration would hold the program's arguments and variables.
_FLAGS = ("--listener-mode=off", "--dump-config=", "--json-config=", "--dot-config=", "--quiet")


def shared_system(designs: Sequence[Gem5Design]) -> str:
    """The program sees both figures, and a checkpoint holds them."""
    if len({(design.cores, design.memory) for design in designs}) > 1:
        raise InputError(
            "config: the gem5 designs of a study share their checkpoints, so they need the same "
            "cores and the same memory."
        )
    return f"{designs[0].cores} cores, {designs[0].memory} bytes"


def invocation(
    design: Gem5Design, source: Source, folder: Path, task: Mapping[str, Any]
) -> Invocation:
    """gem5 writes to `folder`."""
    system = {
        "cores": design.cores,
        "memory": f"{design.memory >> 20}MiB",
        "variables": list(source.variables),
        "written": list(map(str, source.written)),
    }
    (path := folder.absolute() / _TASK).write_text(json.dumps({**system, **task}))
    words = [design.executable(), *_FLAGS, f"--outdir={path.parent}", INSIDE / "start.py", path]
    return Invocation(list(map(str, words)), runs_program=True)


def read_task(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / _TASK).read_bytes()))


def read_result(folder: Path) -> dict[str, Any]:
    """A dump of statistics looks the same whether or not gem5 got to its end, but this does not."""
    if not (path := folder / "result.json").exists():
        raise InputError("gem5 stopped before it had finished its task.")
    return dict(json.loads(path.read_bytes()))
