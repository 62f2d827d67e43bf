"""The workloads of a config, with defaults filled in, as the words that rules pass on."""

import difflib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from phasepoint.formats.config import read_config
from phasepoint.formats.sections import validated
from phasepoint.formats.workload import UNREAD_PIPE
from phasepoint.pipeline.config import merged
from phasepoint.pipeline.names import check_name, check_path, folder_name
from phasepoint.pipeline.node import node_of, own_cores
from phasepoint.pipeline.settings import Node, Settings, Workload
from phasepoint.record.declare import Declaration
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import ROOT

BENCHMARKS = ROOT / "benchmarks" / "workloads.yaml"
DEFAULT_WORKLOAD = "gromacs"
# Snakemake sets all of these to the job's thread count, which would change the program.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_SCRIPT_SUFFIXES = (".py", ".sh")


class WorkloadSettings(Workload):
    """An entry of `workloads`, completed by its benchmark and the config's other sections."""

    name: str
    node: Node

    def variables(self) -> dict[str, str]:
        own = self.environment
        inherited = {} if self.threads else os.environ
        default = str(self.threads or self.node.cores or own_cores())
        threads = own.get("OMP_NUM_THREADS") or inherited.get("OMP_NUM_THREADS") or default
        return {key: inherited.get(key) or threads for key in THREAD_VARIABLES} | own

    def words(self) -> list[str]:
        """The command, with its program found, so that every run starts the same one."""
        words = list(self.command)
        if not words:
            raise InputError(f"config: workloads.{self.name}.command is empty.")
        if "/" not in words[0]:
            found = shutil.which(words[0], path=self.variables().get("PATH"))
            if not found:
                raise InputError(
                    f"{self.name}: found no program {words[0]} on the PATH. "
                    f"For one in this folder, write ./{words[0]}."
                )
            words[0] = found
        if self.scratch:
            named = {words[0], *self.inputs}
            return [str(self._located(w).absolute()) if w in named else w for w in words]
        return words

    def files(self) -> list[str]:
        return [check_path(str(file)) for file in self.declaration().files()]

    def trace_file(self) -> Path | None:
        if not self.trace:
            return None
        if self.command:
            raise InputError(f"{self.name} has both a command and a trace. Give one of them.")
        if not (path := self._located(str(Path(self.trace).expanduser()))).exists():
            raise InputError(f"{self.name}: the trace {path} does not exist.")
        return path

    def declaration(self) -> Declaration:
        if trace := self.trace_file():
            return Declaration([str(trace)], [], {}, str(self._located(".")), [], None)
        program, *arguments = words = self.words()
        if "<" in arguments or any(re.fullmatch(r"(.*=)?/dev/fd/[1-9]\d+", w) for w in arguments):
            raise InputError(
                f"{self.name}: no shell runs the command, and it runs many times, so `<` and "
                "`<(...)` cannot work. Name a file, or give one as the workload's `stdin`."
            )
        scripts = [
            word
            for word in arguments
            if os.path.isfile(path := self._located(word))  # noqa: PTH113 (any text, however long)
            and (path.suffix in _SCRIPT_SUFFIXES or os.access(path, os.X_OK))
        ]
        inputs = {p.absolute(): p for p in map(self._located, [program, *scripts, *self.inputs])}
        stdin = self.stdin
        if stdin and stdin != UNREAD_PIPE:
            stdin = str(self._located(stdin))
        return Declaration(
            command=words,
            launcher=list(self.launcher),
            environment=self.variables(),
            directory=None if self.scratch else str(self._located(".")),
            inputs=sorted(map(str, inputs.values())),
            stdin=stdin,
        )

    def _located(self, path: str) -> Path:
        return Path(self.directory).expanduser() / path


def names_work(entry: Mapping[str, object]) -> bool:
    """Otherwise it only adjusts a workload that is known by its name."""
    return "command" in entry or "trace" in entry


def _unknown(name: str, known: Iterable[str]) -> InputError:
    close = difflib.get_close_matches(name, known, n=1)
    advice = (
        f"Did you mean {close[0]}?" if close else "Declare it, with its command, in `workloads`."
    )
    return InputError(f"There is no workload named {name} with a command. {advice}")


def trace_cannot_run(name: str) -> InputError:
    return InputError(f"{name} is a trace, which cannot be run. Its target is `designs`.")


class Workloads:
    """The user's workloads, and behind them our benchmarks, by their folders' names."""

    def __init__(self, settings: Settings) -> None:
        own = settings.workloads
        entries = read_config(BENCHMARKS)["workloads"]
        for name, workload in own.items():
            check_name(name)
            entry = workload.model_dump(exclude_unset=True, exclude_none=True)
            if not names_work(entry) and name not in entries:
                raise _unknown(name, [*entries, *(other for other in own if other != name)])
            if (folder := folder_name(name)) != name and folder in own:
                raise InputError(f"{name} and {folder} would share one folder. Rename one of them.")
            # Without a command, an entry adjusts the benchmark of that name.
            entries[name] = entry if names_work(entry) else merged([entries[name], entry])
        self.wanted = [folder_name(name) for name in own] or [DEFAULT_WORKLOAD]
        shared = settings.model_dump(include={"select", "timing"}, exclude_unset=True)
        self._settings = {}
        for name, entry in entries.items():
            place = {"name": name, "node": node_of(folder_name(name), settings.node)}
            self._settings[folder_name(name)] = validated(
                WorkloadSettings, merged([shared, entry, place])
            )

    @property
    def folders(self) -> list[str]:
        return list(self._settings)

    def __getitem__(self, name: str) -> WorkloadSettings:
        if name not in self._settings:
            raise _unknown(name, self._settings)
        return self._settings[name]
