"""Whether a measurement's origin still holds and, if not, what changed."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from phasepoint.formats.origin import ABSENT, PRESENT, Origin, portable
from phasepoint.formats.secrets import hide
from phasepoint.formats.workload import UNREAD_PIPE, Workload
from phasepoint.record.digests import Digests
from phasepoint.record.variables import (
    encode_variables,
    mentions,
    portable_text,
    reaches_program,
    sealed,
)
from phasepoint.support.errors import InputError

STDIN_WANTED = "The program reads standard input. Set the workload's `stdin` to a file."


def search_path(workload: Workload) -> str:
    return (os.environ | workload.environment).get("PATH", os.defpath)


def kind_of(entry: Path) -> str:
    """Its suffix, unless that only numbers it."""
    return os.sep if entry.is_dir() else entry.suffix.rstrip("0123456789")


def series_of(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _swapped(origin: Origin, pairs: list[tuple[str, str]]) -> Origin:
    return origin.renamed(lambda name: reduce(lambda text, p: text.replace(*p), pairs, name))


def concealed(origin: Origin, workload: Workload, key: str) -> Origin:
    """As it may be stored. A program may look for a file named after any of its arguments."""
    return _swapped(origin, [(secret, sealed(secret, key)) for secret in workload.secrets()])


def revealed(origin: Origin, workload: Workload, key: str) -> Origin:
    return _swapped(origin, [(sealed(secret, key), secret) for secret in workload.secrets()][::-1])


def stdin_digest(workload: Workload, digests: Digests) -> str:
    if workload.stdin == UNREAD_PIPE:
        raise InputError(STDIN_WANTED)
    return digests[workload.stdin] if workload.stdin else hashlib.sha256().hexdigest()


def describe(workload: Workload, key: str) -> Origin:
    """The part of an origin that the workload itself gives."""

    def words(true: list[str], shown: list[str]) -> str:
        text = shlex.join(map(portable_text, true))
        return text if true == shown else sealed(text, key)

    public = workload.public()
    return Origin(
        root=str(Path.cwd()),
        command={
            "command": words(workload.command, public.command),
            "launcher": words(workload.launcher, public.launcher),
            "directory": portable(workload.directory or ""),
        },
        variables=encode_variables(workload, key),
        given=sorted(workload.environment),
        files={},
    )


def _difference(path: Path, was: str, digests: Digests) -> str | None:
    if not os.path.exists(path):  # noqa: PTH110 (any text)
        return None if was == ABSENT else "is gone"
    if was == ABSENT:
        return "is new"
    return None if was == PRESENT or digests[path] == was else "changed"


def changed_files(origin: Origin, digests: Digests) -> Iterator[str]:
    for name, was in origin.files.items():
        if difference := _difference(Path(name), was, digests):
            yield f"{name} {difference}"
    outputs = set(origin.outputs)
    for folder in sorted(origin.listings.keys() | origin.series.keys()):
        listed, numbered = origin.listings.get(folder), origin.series.get(folder, [])
        known, series = {*(listed or ()), *numbered}, set(map(series_of, numbered))
        kinds = {kind_of(Path(folder, name)) for name in listed or ()}
        for entry in sorted(Path(folder).glob("[!.]*")):
            taken = listed == [] or kind_of(entry) in kinds or series_of(entry.name) in series
            if taken and entry.name not in known and str(entry) not in outputs:
                yield f"{entry} is new"


def _changes(origin: Origin, workload: Workload, key: str, digests: Digests) -> Iterator[str]:
    now = describe(workload, key)
    for part, text in now.command.items():
        if origin.command[part] != text:
            yield f"the {part} changed"
    differing = sorted({name for name, _ in origin.variables.items() ^ now.variables.items()})
    # These come first, since the names of files are known only with the values that they had.
    for name in differing:
        if name in origin.given or name in now.given:
            yield f"the variable {name} changed"
    origin = revealed(origin, workload, key)
    yield from changed_files(origin, digests)
    declared = {portable(Path(path).absolute()) for path in workload.inputs}
    for name in sorted(declared.difference(origin.files, origin.outputs)):
        yield f"{name} is a new input"
    for name, path in origin.programs.items():
        found = shutil.which(name, path=search_path(workload))
        if not found or digests[found] != origin.files[path]:
            yield f"the PATH leads to another {name}"
    read = [Path(name) for name, state in origin.files.items() if state not in (ABSENT, PRESENT)]
    words = [*workload.launcher, *workload.command]
    for name in differing:
        if reaches_program(name, words, read):
            yield f"the variable {name} changed"
    if origin.stdin and origin.stdin != stdin_digest(workload, digests):
        yield "standard input changed"
    if not (origin.followed or origin.stdin) and workload.stdin not in (None, UNREAD_PIPE):
        yield "standard input is new"
    if origin.root != now.root:
        # A copied program may still read from the first folder, as through its library path.
        for file in read:
            if (first := Path(origin.root, file)).exists() and digests[first] != digests[file]:
                if mentions(read, os.fsencode(origin.root)):
                    yield f"{first} changed"
                break


def first_change(origin: Origin, workload: Workload, key: str, digests: Digests) -> str | None:
    change = next(_changes(origin, workload, key, digests), None)
    return change and hide(change, workload.secrets())
