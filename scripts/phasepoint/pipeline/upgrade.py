"""Give the measurements of a version 1 folder their origins, and take its secrets out."""

import json
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from phasepoint.formats.config import read_config
from phasepoint.formats.origin import Origin, portable, write_origin
from phasepoint.formats.runs import read_run
from phasepoint.formats.workload import (
    Workload,
    digest_key,
    update_private,
    write_workload,
)
from phasepoint.pipeline.measurements import TIMING_METHOD
from phasepoint.pipeline.plan import BACK_ENDS
from phasepoint.record.digests import Digests
from phasepoint.record.observe import changeable, visible_files
from phasepoint.record.program_log import copy_hidden
from phasepoint.record.staleness import describe
from phasepoint.support.files import atomic_path

_STEP_START_NS = 50_000_000


def is_version_1(workload_file: Path) -> bool:
    return workload_file.exists() and json.loads(workload_file.read_bytes())["format_version"] == 1


def move_remembered_command(folder: Path) -> None:
    """`phasepoint run` kept it in a file that all could read."""
    if (saved := folder / "config.yaml").is_file() and is_version_1(folder / "workload.json"):
        for settings in read_config(saved).get("workloads", {}).values():
            update_private(folder / "workload.json", remembered=settings)
        saved.unlink()


def _moved_here(old: Workload, now: Workload) -> Workload:
    """Version 1 has absolute paths, of a folder that may since have been copied."""
    here = str(Path.cwd())
    pairs = zip([old.directory, *old.command], [now.directory, *now.command], strict=False)
    for was, text in pairs:
        if was and text and text.startswith(here) and was.endswith(rest := text[len(here) :]):
            root = was.removesuffix(rest)
            return replace(
                old,
                directory=old.directory and old.directory.replace(root, here, 1),
                command=[word.replace(root + os.sep, here + os.sep) for word in old.command],
            )
    return old


def _settings(measurement: Path) -> dict[str, str]:
    if measurement.is_file():
        return {}
    run = read_run(measurement)
    options = {"interval": run.interval, "gpu_counts": run.gpu_counts}
    settings = {key: "" if value is None else str(value) for key, value in options.items()}
    if measurement.name != "profile":
        return {TIMING_METHOD: ""}
    return settings | {BACK_ENDS: ", ".join(f"{name} 1" for name in run.backends)}


def _measurements(folder: Path) -> list[Path]:
    """A timing run with no table never matched the profile. Early and ncu runs are made again."""
    timed = [path.with_suffix("") for path in folder.glob("timing/*.csv")]
    runs = [path for path in [folder / "profile", *timed] if (path / "run.json").exists()]
    return [*runs, *folder.glob("survey.json")]


def _has_own_dates(began: int, ended: dict[Path, int]) -> bool:
    """In a plain copy they show only the order of copying, which leaves the runs no time."""
    runs = [(end, read_run(path).duration.wall_ns) for path, end in ended.items() if path.is_dir()]
    steps = sorted([(began, 0), *runs])
    return steps[-1][0] > began and all(
        end - before >= took + _STEP_START_NS for (before, _), (end, took) in pairwise(steps)
    )


def upgrade(workload_file: Path, now: Workload) -> None:
    folder = workload_file.parent
    move_remembered_command(folder)
    old = Workload(
        **{k: v for k, v in json.loads(workload_file.read_bytes()).items() if k != "format_version"}
    )
    old = replace(_moved_here(old, now), inherited=now.inherited)
    declared = {portable(Path(path).absolute()): digest for path, digest in old.inputs.items()}
    others = [path for path in visible_files(old) if portable(path) not in declared]
    measurements = _measurements(folder)
    ended = {path: _stamp(path).stat().st_mtime_ns for path in measurements}
    began = workload_file.stat().st_mtime_ns
    dated = _has_own_dates(began, ended)
    last = max(ended.values(), default=began)
    origin: Origin = describe(old, digest_key(workload_file))
    with Digests(folder) as digests:
        files = dict(declared)
        for path in (path for path in others if path.is_file()):
            changed = path.stat().st_mtime_ns
            # One that changed between the runs is the program's own output.
            if not dated or changed < began or not path.is_relative_to(Path.cwd()):
                files[portable(path)] = digests[path]
            elif changed > last:
                files[portable(path)] = "unknown"
    outputs = [portable(path) for path in changeable(old)]
    origin = replace(origin, files=files, outputs=outputs, needs_undo=True, followed=False)
    for path in measurements:
        if not dated or ended[path] > began:
            write_origin(path, replace(origin, settings=_settings(path), adopted=True))
    shown = [*folder.glob("logs/*"), *folder.glob("report.html"), *Path().glob(".snakemake/log/*")]
    _hide_secrets(shown, old.secrets())
    write_workload(workload_file, old)


def _stamp(measurement: Path) -> Path:
    return measurement / "run.json" if measurement.is_dir() else measurement


def _hide_secrets(paths: list[Path], secrets: list[str]) -> None:
    for path in paths if secrets else []:
        # Snakemake has its present log open, and that holds none.
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as old, atomic_path(path) as scratch, scratch.open("wb") as new:
                copy_hidden(old, new, secrets)
