"""The machine that the program runs on, which on a cluster is not the one that plans."""

import os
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


def node_of(folder: str, given: Node) -> Node:
    """Results from a cluster stay valid on its login node, where the regions are exported."""
    remembered = read_json(path, _FORMAT_VERSION) if (path := _record(folder)).exists() else {}
    return Node(**remembered | given.model_dump(exclude_none=True))


def remember_node(folder: str, given: Node) -> None:
    if given.cores:
        write_json(_record(folder), _FORMAT_VERSION, given.model_dump())


def require_same_node(folder: str, given: Node) -> None:
    """Call it before the program of this folder is measured."""
    if not given.cores and (cores := node_of(folder, given).cores) not in (None, own_cores()):
        raise InputError(
            f"{folder} was measured on a node with {cores} cores, and this machine has "
            f"{own_cores()}. Add --slurm, or delete {_record(folder)} to measure it here."
        )
