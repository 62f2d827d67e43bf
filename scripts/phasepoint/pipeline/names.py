"""A workload's name, and its folder of results/."""

import re

from phasepoint.support.errors import InputError

RESERVED_NAMES = ("machine", "ports", "optimize")
# Snakemake takes this for a variable in any path, and has no way to quote it.
_PATH_VARIABLE = re.compile(r"<([a-z][a-z0-9_]*)>")


def check_name(name: str) -> None:
    if name in RESERVED_NAMES or name[:1] in "_.-" or set(name) & set("/{}\n"):
        raise InputError(
            f"A workload cannot be named {name!r}. Its name is a folder of results/: it must not "
            f"be {', '.join(RESERVED_NAMES)}, start with _ . or -, or hold / {{ or }}."
        )


def check_path(path: str) -> str:
    if variable := _PATH_VARIABLE.search(path) or re.search(r"\{\w+\}", path):
        raise InputError(f"{path}: Snakemake cannot follow a path with {variable[0]}. Rename it.")
    return path


def folder_name(name: str) -> str:
    return _PATH_VARIABLE.sub(r"(\1)", name)
