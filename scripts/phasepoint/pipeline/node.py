"""The machine that the program runs on, which on a cluster is not the one that plans."""

import os
from collections.abc import Iterable
from pathlib import Path

from phasepoint.host.gpus import visible_gpus
from phasepoint.pipeline.settings import Node
from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json, write_json

_FORMAT_VERSION = 1


def own_cores() -> int:
    return len(os.sched_getaffinity(0))


def gpu_count(node: Node) -> int:
    return len(visible_gpus()) if node.gpus is None else node.gpus


def _record(folder: str) -> Path:
    return Path("results", folder, "node.json")


def _remembered_cores(folder: str) -> int | None:
    path = _record(folder)
    return int(read_json(path, _FORMAT_VERSION)["cores"]) if path.exists() else None


def default_threads(folder: str, node: Node) -> int:
    """Results from a cluster stay valid on its login node, where the regions are exported."""
    return node.cores or _remembered_cores(folder) or own_cores()


def remember_node(folders: Iterable[str], node: Node) -> None:
    """Call it before the programs of these folders run with a thread for every core."""
    for folder in folders:
        if node.cores:
            write_json(_record(folder), _FORMAT_VERSION, {"cores": node.cores})
        elif (cores := _remembered_cores(folder)) not in (None, own_cores()):
            raise InputError(
                f"{folder} was measured on nodes with {cores} cores, and this machine has "
                f"{own_cores()}. Add --slurm, or give --threads to measure it here."
            )
