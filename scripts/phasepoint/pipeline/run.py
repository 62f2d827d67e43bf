"""`phasepoint run`: a command becomes a config, and the pipeline builds its report."""

import argparse
import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from phasepoint.formats.config import read_config
from phasepoint.formats.workload import read_workload
from phasepoint.pipeline.config import local_configs
from phasepoint.pipeline.guards import lock
from phasepoint.pipeline.names import check_name, folder_name
from phasepoint.pipeline.options import add_workload_options, given_settings
from phasepoint.pipeline.slurm import SLURM_TRIES, slurm_flags
from phasepoint.pipeline.snakemake import run_snakemake
from phasepoint.simulators.registry import exports
from phasepoint.support.errors import InputError, warn

_TARGETS = {
    "report": "report.html",
    "regions": "regions.csv",
    "counters": "ncu-cold/estimates.csv",
    "early-estimate": "early/estimate.json",
}


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s NAME [options] [-- COMMAND...]"
    parser.add_argument(
        "name",
        metavar="NAME",
        help="results go to results/NAME/. Without a command: an earlier run, a workload of "
        "./config.yaml, or a benchmark such as gromacs",
    )
    parser.add_argument("--cores", default="all", help="for the pipeline's own jobs")
    parser.add_argument(
        "--configfile", type=Path, action="append", metavar="FILE", help="default: ./config.yaml"
    )
    parser.add_argument(
        "--target",
        default="report",
        help=f"{', '.join(_TARGETS)}, export/FORMAT ({', '.join(exports())}), a file of "
        "results/NAME/, or prepare, which only installs and builds (default: %(default)s)",
    )
    parser.add_argument("--slurm", action="store_true", help="submit the steps to a Slurm cluster")
    parser.add_argument(
        "--snakemake",
        action="append",
        default=[],
        metavar="=FLAG",
        help="pass a flag on, as in --snakemake=--keep-going",
    )
    add_workload_options(parser)


def _check_files(command: list[str], inputs: list[str]) -> None:
    if not command:
        raise InputError("Give the program's command after --.")
    if "/" in command[0] and not shutil.which(command[0]):
        raise InputError(f"{command[0]}: is not a program that can be run.")
    for file in inputs:
        if not Path(file).exists():
            raise InputError(f"{file}: this input does not exist.")


def _settings(args: argparse.Namespace, saved: Path) -> dict[str, Any]:
    settings = given_settings(args)
    if "command" in args:
        _check_files(args.command, settings.get("inputs", []))
        return settings | {"command": args.command}
    earlier: dict[str, Any] = (
        read_config(saved).get("workloads", {}).get(args.name, {}) if saved.is_file() else {}
    )
    # Only a command given here earlier is remembered; a config file speaks for itself.
    if "command" not in earlier:
        return settings
    for key, value in settings.items():
        earlier[key] = earlier.get(key, {}) | value if isinstance(value, dict) else value
    return earlier


@contextmanager
def _draft(folder: Path, config: dict[str, Any]) -> Iterator[Path]:
    """The config of this run alone. A cluster's jobs read it again, so no other may replace it."""
    path = folder.with_name(f".{folder.name}.yaml")
    descriptor = lock(path, folder)
    try:
        path.write_text(yaml.safe_dump(config, allow_unicode=True), encoding="utf-8")
        yield path
    finally:
        path.unlink(missing_ok=True)
        os.close(descriptor)


def _changed_arguments(folder: Path) -> list[str]:
    """Files that the command names, and that something else has written since its last run.

    They are not inputs unless the user says so, because the program may write them itself.
    """
    ran = [record.stat().st_mtime_ns for record in folder.rglob("run.json")]
    if not ran or not (folder / "workload.json").exists():
        return []
    workload = read_workload(folder / "workload.json")
    if not workload.directory:
        return []
    inputs = {Path(file).absolute() for file in workload.inputs}
    return [
        word
        for word in dict.fromkeys(word.split("=", 1)[-1] for word in workload.command[1:])
        if os.path.isfile(path := Path(workload.directory, word))  # noqa: PTH113 (any text)
        and path not in inputs
        and path.stat().st_mtime_ns > max(ran)
    ]


def run(args: argparse.Namespace) -> int:
    check_name(args.name)
    folder = Path("results") / folder_name(args.name)
    saved, declared = folder / "config.yaml", folder / "workload.json"
    configs = args.configfile or local_configs()
    for config in configs:
        read_config(config)
    settings = _settings(args, saved)
    flags = [f"--cores={args.cores}", *(slurm_flags() if args.slurm else []), *args.snakemake]
    own_retries = any(flag.startswith("--retries") for flag in args.snakemake)
    tries = SLURM_TRIES if args.slurm and not own_retries else 1
    preparing = args.target == "prepare"
    target = Path("prepare") if preparing else folder / _TARGETS.get(args.target, args.target)

    def declared_at() -> int | None:
        return declared.stat().st_mtime_ns if declared.exists() else None

    with _draft(folder, {"workloads": {args.name: settings}}) as draft:
        before, changed, status = declared_at(), _changed_arguments(folder), 1
        try:
            status = run_snakemake(target, [*configs, draft], flags, tries)
        finally:
            # A refused command must not replace the one that the stored results came from.
            if settings and declared.exists() and (status == 0 or declared_at() != before):
                draft.replace(saved)
    if changed and declared_at() == before:
        warn(
            f"{' and '.join(changed)} changed after the program last ran, and the results do not "
            f"show it. If the program reads it, add --inputs {shlex.join(changed)}."
        )
    if status == 0 and not preparing:
        print(target)
    return status
