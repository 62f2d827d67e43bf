"""Snakemake judges by dates and by its own records. For measurements, contents decide instead.

One that is current gets no inputs and loses its record, so that nothing can make Snakemake repeat
it. One that is stale gets an input that is newer than it.
"""

import hashlib
import json
import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from snakemake.io import IOFile

from phasepoint.formats.origin import Origin, read_origin
from phasepoint.formats.workload import Workload, digest_key, private_file, read_private_workload
from phasepoint.pipeline.flow import Flow, Wildcards, plain_errors, repeated
from phasepoint.pipeline.guards import is_in_use
from phasepoint.pipeline.measurements import Measurement
from phasepoint.pipeline.node import require_same_node
from phasepoint.pipeline.ownership import STALE_TOKEN, analysis_token, make_tokens, require_ours
from phasepoint.pipeline.plan import BACK_ENDS
from phasepoint.pipeline.upgrade import is_version_1, upgrade
from phasepoint.record.custody import recover
from phasepoint.record.declare import VARIABLE_PREFIX
from phasepoint.record.digests import Digests
from phasepoint.record.staleness import first_change
from phasepoint.record.watch import PIPELINE_ID
from phasepoint.support.errors import InputError

Describe = Callable[[Flow, Wildcards], Measurement]
_said: set[tuple[str, str]] = set()


def _newer_than(output: Path) -> list[str]:
    """A folder, since Snakemake overlooks the date of a file whose contents it knows."""
    token = STALE_TOKEN
    token.touch()
    for path in (output, output / ".snakemake_timestamp"):
        # A copy from a machine whose clock is ahead.
        if path.exists() and path.stat().st_mtime >= token.stat().st_mtime:
            os.utime(path, (0, token.stat().st_mtime - 1))
    return [str(token)]


def _is_dated_ahead(path: Path) -> bool:
    """Snakemake fails a job whose input is newer than its output."""
    return path.exists() and path.stat().st_mtime > time.time()


def sources_digest(sources: Sequence[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _variable(wildcards: Wildcards) -> str:
    return VARIABLE_PREFIX + hashlib.sha256(os.fsencode(wildcards.workload)).hexdigest()[:16]


class Freshness:
    """Its methods give the fields of the rules that declare and measure."""

    def __init__(self, flow: Flow, workflow: Any) -> None:
        self._flow, self._workflow = flow, workflow
        make_tokens(flow.workloads.folders)
        os.environ[PIPELINE_ID] = f"{platform.node()} {os.getpid()}"

    variable = staticmethod(_variable)

    def declare_inputs(self, wildcards: Wildcards) -> list[str]:
        """As inputs, the files are made first if a rule of the user's makes them."""
        file = Path("results", wildcards.workload, "workload.json")
        with plain_errors():
            settings = self._flow.workloads[wildcards.workload]
            declaration = settings.declaration()
            os.environ[_variable(wildcards)] = declaration.as_json()
            files = [name for name in settings.files() if not _is_dated_ahead(Path(name))]
            if not self._workflow.is_main_process:
                return files
            require_ours(file.parent)
            if not is_in_use(file.parent.parent):
                recover(file.parent)
            if not file.exists():
                return files
            now = declaration.pinned(file)
            if is_version_1(file):
                upgrade(file, now)
            self._forget(file)
            with suppress(InputError, FileNotFoundError):
                if private_file(file).exists() and read_private_workload(file) == now:
                    # An input that was only touched would have the whole analysis made again.
                    if any(Path(name).stat().st_mtime > file.stat().st_mtime for name in files):
                        file.touch()
                    return files
            # A dry run goes no further than this step, and should show what it would lead to.
            if (origin := read_origin(file.with_name("profile"))) and (
                change := _change(origin, now, file)
            ):
                require_same_node(wildcards.workload, self._flow.settings.node)
                _tell(file.parent, change)
            return files + _newer_than(file)

    def analysis_inputs(self, wildcards: Wildcards) -> list[str]:
        main = self._workflow.is_main_process
        return [str(analysis_token(Path("results", wildcards.workload)))] if main else []

    def inputs(self, describe: Describe) -> Callable[[Wildcards], list[str]]:
        def of_wildcards(wildcards: Wildcards) -> list[str]:
            folder = Path("results", wildcards.workload)
            self._flow.await_declaration(wildcards)
            with plain_errors():
                measurement = describe(self._flow, wildcards)
            inputs = [str(folder / "workload.json"), *self._flow.built(measurement.backends)]
            inputs += [*measurement.needs.values(), *self._flow.built(measurement.fallback)]
            output = folder / measurement.output
            if not self._workflow.is_main_process or not output.exists() or self._is_forced(output):
                return inputs
            with plain_errors():
                change = _why_stale(folder, measurement)
            if not change:
                self._forget(output)
                return []
            _tell(folder, change)
            return inputs + _newer_than(output)

        return of_wildcards

    def flags(self, describe: Describe) -> Callable[[Wildcards], list[str]]:
        def of_wildcards(wildcards: Wildcards) -> list[str]:
            with plain_errors():
                measurement = describe(self._flow, wildcards)
            return [
                f"--workload=results/{wildcards.workload}/workload.json",
                *("--backends", *self._flow.built(measurement.backends)),
                *(f"--{flag}={path}" for flag, path in measurement.needs.items()),
                *repeated("--fallback", self._flow.built(measurement.fallback)),
                *measurement.flags,
                *measurement.checks,
                f"--settings={json.dumps(measurement.settings())}",
            ]

        return of_wildcards

    def until_made(
        self, outputs: Sequence[str], sources: Sequence[Path], tools: list[str]
    ) -> list[str]:
        """The inputs of a benchmark's own files, which come out a little different each time.

        Only new contents of `sources` make them again, and so repeat the benchmark's measurements.
        The rule writes `sources_digest` beside them.
        """
        paths = [Path(output) for output in outputs]
        made_from = paths[0].with_name("sources")
        if not all(path.exists() for path in paths) or self._is_forced(paths[0]):
            return [*map(str, sources), *tools]
        if made_from.exists() and made_from.read_text().strip() != sources_digest(sources):
            return [*map(str, sources), *tools, *_newer_than(paths[0])]
        for path in paths:
            self._forget(path)
        return []

    def unless_made(
        self, output: Path, inputs: list[str], why_stale: Callable[[], str | None] = lambda: None
    ) -> list[str]:
        """The inputs of a workload's file whose path names all else that it depends on."""
        if not self._workflow.is_main_process or not output.exists() or self._is_forced(output):
            return inputs
        if change := why_stale():
            _tell(Path(*output.parts[:2]), change)
            return inputs + _newer_than(output)
        self._forget(output)
        return []

    def _forget(self, output: Path) -> None:
        """As `snakemake --cleanup-metadata` does."""
        self._workflow.persistence.cleanup_metadata(IOFile(output))

    def _is_forced(self, output: Path) -> bool:
        dag = self._workflow.dag
        return str(output) in dag.forcefiles or any(
            rule.is_producer(str(output)) for rule in dag.forcerules
        )


def _tell(folder: Path, change: str) -> None:
    if (folder.name, change) not in _said:
        _said.add((folder.name, change))
        print(f"{folder.name} is measured again: {change}.", file=sys.stderr, flush=True)


def _change(origin: Origin, workload: Workload, file: Path) -> str | None:
    with Digests(file.parent) as digests:
        return first_change(origin, workload, digest_key(file), digests)


def _why_stale(folder: Path, measurement: Measurement) -> str | None:
    origin = read_origin(folder / measurement.output)
    if origin is None:
        return f"{measurement.output} is from a run that cannot be checked, or that was odd"
    file = folder / "workload.json"
    if change := _change(origin, read_private_workload(file), file):
        return change
    settings = measurement.settings()
    for key in sorted(origin.settings if origin.adopted else origin.settings | settings):
        if origin.settings.get(key, "") != settings.get(key, ""):
            return f"its {key} changed" if key == BACK_ENDS else f"the setting {key} changed"
    return None
