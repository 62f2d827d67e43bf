"""From the journal of a run to its origin: the files whose change would make it another run."""

import getpass
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from phasepoint.formats.origin import ABSENT, PRESENT, Origin, portable
from phasepoint.formats.workload import Workload
from phasepoint.record.digests import Digests
from phasepoint.record.journal import Event, Journal
from phasepoint.record.staleness import describe, kind_of, search_path, series_of, stdin_digest
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import user_cache

# They describe the machine or the moment, or are rebuilt from files that are followed themselves.
_NOT_INPUTS = re.compile(
    r"/(run(?!/media/|/user/\d+/gvfs/)|var/(run|lock|log|cache|lib/sss)|usr/lib/debug)/"
    r"|/etc/(ld\.so\.cache|passwd|group|hosts|hostname|resolv\.conf|mtab|machine-id)$"
    r"|.*/(__pycache__|\.nv|\.triton|torchinductor_[^/]*|\.snakemake)(/|$)"
)
_BYTECODE = re.compile(r"(.*)/__pycache__/([^/.]+)\.[^/]*\.pyc")
_CODE = {".py", ".pyc", ".so", ".pth"}


def caches() -> list[str]:
    """Other programs write here too, so what a run writes is never undone."""
    compiled = Path(os.environ.get("TMPDIR", "/tmp"), f"torchinductor_{getpass.getuser()}")
    folders = [user_cache().parent, compiled, Path("/var/cache")]
    whole = [f"{folder}/" for folder in folders if not Path.cwd().is_relative_to(folder)]
    return [*whole, "__pycache__/", ".nv/", ".triton/"]


def visible_files(workload: Workload) -> list[Path]:
    """What is known without following a run: the files that it names, and linked libraries."""
    named = workload.named_files()
    programs = [path for path in named if os.access(path, os.X_OK)]
    if not programs or not shutil.which("ldd"):
        return named
    linked = subprocess.run(
        ["ldd", *programs],
        capture_output=True,
        cwd=workload.directory,
        env=os.environ | workload.environment,
    )
    libraries = re.findall(r"=> (.+) \(0x", os.fsdecode(linked.stdout))
    return [*named, *(Path(workload.directory or "/", library) for library in libraries)]


class Observation:
    """`ours` are the folders of the back ends and of the run's traces."""

    def __init__(self, workload: Workload, journal: Journal, ours: Sequence[Path]) -> None:
        self.workload, self.journal = workload, journal
        self.ours = tuple(f"{folder}{os.sep}" for path in ours for folder in (path, path.resolve()))
        self.changes = journal.changes()
        self.seen: dict[Event, set[Path]] = {event: set() for event in Event}
        self.written: set[Path] = set()
        lasting = {change.path for change in self.changes}
        for event, real, named in journal.events():
            if event in (Event.REPLACED, Event.MODIFIED, Event.LEFT_ALONE):
                # One that is open for writing but never written is still an input.
                if real in lasting or not named or event == Event.LEFT_ALONE:
                    self.written.add(real)
                    self.seen[event].add(real)
            elif real not in self.written:
                bytecode = _BYTECODE.fullmatch(named) if event == Event.READ else None
                # Python reads a module's source only when its bytecode is out of date.
                self.seen[event].add(Path(f"{bytecode[1]}/{bytecode[2]}.py" if bytecode else named))
        self.browsed = self._inputs(Event.LISTED) | {
            folder
            for folder in self._inputs(Event.SEARCHED)
            if not any(entry.suffix in _CODE for entry in folder.glob("*"))
        }
        # The next run would come upon them, and might resume from one or take it for an input.
        self.findable = {
            change.path
            for change in self.changes
            if not change.original and change.path.parent in self.browsed
        }
        self.needs_undo = bool(self.findable) or not all(c.repeatable for c in self.changes)

    def origin(self, key: str, digests: Digests, before: Mapping[Path, str]) -> Origin:
        """Call it once the run is undone. `before` has the named files' digests from its start."""
        read = {path for path in self._inputs(Event.READ) if path.is_file()}
        read |= {path for path in before if path.resolve() not in self.written}
        read -= {p for p in read - before.keys() if self.journal.is_visitor(p, p.resolve())}
        not_restored = self.seen[Event.LEFT_ALONE] if self.needs_undo else self.written
        read = {path for path in read if path.resolve() not in not_restored}
        for path in sorted(read):
            if digests[path] != before[path] if path in before else self.journal.is_newer(path):
                raise InputError(f"{portable(path)} changed while the program ran. Run it again.")
        listed = self._inputs(Event.LISTED) | self._inputs(Event.SEARCHED)
        files = self._looked_for(listed) | {path: digests[path] for path in read}
        on_path = {Path(folder) for folder in search_path(self.workload).split(os.pathsep)}
        return replace(
            describe(self.workload, key),
            files={portable(path): state for path, state in sorted(files.items())},
            listings=self._listings(listed, read - before.keys()),
            series=self._series(read - before.keys()),
            programs={
                path.name: portable(path)
                for path in sorted(read - before.keys())
                if path.parent in on_path
                and shutil.which(path.name, path=search_path(self.workload)) == str(path)
            },
            stdin=stdin_digest(self.workload, digests) if self.seen[Event.STANDARD_INPUT] else None,
            outputs=[portable(change.path) for change in self.changes],
            needs_undo=self.needs_undo,
            temporary=[portable(path) for path in sorted(self._temporary())],
        )

    def _temporary(self) -> set[Path]:
        made = self.seen[Event.REPLACED] | self.seen[Event.MODIFIED]
        lasting = {change.path for change in self.changes}
        return {path for path in made - lasting if not os.path.lexists(path)}

    def files_only_read(self) -> set[Path]:
        read = self._inputs(Event.READ)
        return {path for path in read if path.is_file() and path.resolve() not in self.written}

    def _inputs(self, event: Event) -> set[Path]:
        paths = {
            path
            for path in self.seen[event]
            if not f"{path}{os.sep}".startswith(self.ours) and not _NOT_INPUTS.match(str(path))
        }
        if self.workload.host in ("", platform.node()):
            return paths
        # The login node, which checks the origin, cannot see a compute node's own disk.
        own_disk = Path("/").stat().st_dev
        return {path for path in paths if _device(path) != own_disk}

    def _looked_for(self, listed: set[Path]) -> dict[Path, str]:
        cached = tuple(caches())
        absent = {
            path
            for path in self._inputs(Event.ABSENT)
            if path.suffix != ".debug" and not os.path.exists(path)  # noqa: PTH110
        }
        absent |= self.findable | self._shadows(listed)
        present = {
            path
            for path in self._inputs(Event.PRESENT)
            if os.path.isfile(path)  # noqa: PTH113 (any text)
            and path.parent not in listed
            and path.resolve() not in self.written
            and not self.journal.is_visitor(path, path.resolve())
        }
        states = dict.fromkeys(absent, ABSENT) | dict.fromkeys(present, PRESENT)
        return {path: state for path, state in states.items() if not str(path).startswith(cached)}

    def _shadows(self, listed: set[Path]) -> set[Path]:
        """Python finds modules by listing, so it never asks for the one that would hide another."""
        sources = (path for path in self._inputs(Event.READ) if path.suffix == ".py")
        modules = (path.parent if path.stem == "__init__" else path for path in sources)
        names = {m.stem for m in modules if not (m.parent / "__init__.py").exists()}
        homes = [Path.cwd(), Path(self.workload.directory or ".").resolve()]
        return {
            folder / name
            for folder in listed
            if any(map(folder.is_relative_to, homes))
            and "site-packages" not in folder.parts
            and not (folder / "__init__.py").exists()
            for module in names
            for name in (f"{module}.py", f"{module}/__init__.py")
            if not (folder / name).exists()
        }

    def _listings(self, listed: set[Path], found: set[Path]) -> dict[str, list[str]]:
        """Python lists every folder that it imports from, and shells their globs' folders.

        So only a kind of entry that the program took all of, without being told, counts.
        """
        taken = listed | {path.parent.resolve() / path.name for path in found}
        listings = {}
        for folder in sorted(path for path in listed if path.is_dir()):
            entries = [entry for entry in folder.iterdir() if entry not in self.written]
            kinds = {kind_of(entry) for entry in entries} - _CODE
            kinds -= {kind_of(entry) for entry in entries if entry not in taken}
            if any(entry.suffix in _CODE for entry in entries):
                kinds.discard(os.sep)
            if kinds or (self._is_users(folder) and not entries and not self._writes_in(folder)):
                listings[portable(folder)] = sorted(e.name for e in entries if kind_of(e) in kinds)
        return listings

    def _is_users(self, folder: Path) -> bool:
        homes = [Path.cwd(), Path(self.workload.directory or ".").resolve()]
        return folder in self.browsed and any(map(folder.is_relative_to, homes))

    def _writes_in(self, folder: Path) -> bool:
        return any(path.parent == folder for path in self.written)

    def _series(self, found: set[Path]) -> dict[str, list[str]]:
        taken = {(path.parent.resolve(), series_of(path.name)) for path in found}
        series: dict[str, list[str]] = {}
        for folder in sorted(self.browsed):
            for entry in sorted(folder.glob("*[0-9]*")):
                if entry.suffix not in _CODE and (folder, series_of(entry.name)) in taken:
                    series.setdefault(portable(folder), []).append(entry.name)
        return series


def _device(path: Path) -> int:
    return next(p.stat().st_dev for p in (path, *path.parents) if os.path.exists(p))  # noqa: PTH110


def changeable(workload: Workload) -> list[Path]:
    """The named files that a run which is not followed might change."""
    return [
        path.resolve()
        for path in workload.named_files()
        if os.access(path, os.W_OK) and not os.access(path, os.X_OK)
    ]
