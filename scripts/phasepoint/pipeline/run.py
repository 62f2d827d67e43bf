"""`phasepoint run`: a command becomes a config, and the pipeline builds its report."""

import argparse
import re
import shutil
from pathlib import Path
from typing import Any

import yaml

from phasepoint.core.errors import InputError
from phasepoint.core.files import write_text
from phasepoint.core.options import key_and_value
from phasepoint.pipeline.slurm import slurm_flags
from phasepoint.pipeline.snakemake import run_snakemake
from phasepoint.pipeline.workloads import check_name

_TARGETS = {
    "report": "report.html",
    "regions": "regions.csv",
    "counters": "ncu-cold/estimates.csv",
    "early-estimate": "early/estimate.json",
}
# The options that are settings of the workload, under the same names.
_SETTINGS: dict[str, dict[str, Any]] = {
    "inputs": {"nargs": "+", "action": "extend", "help": "files whose change makes results stale"},
    "launcher": {"help": "starts the command, such as 'mpirun -np 2'"},
    "threads": {"type": int, "help": "default: OMP_NUM_THREADS, or every core"},
    "markers": {
        "help": "cuda, opencl, sycl, openmp, mpi, user or none (default: found by a first run)"
    },
    "interval": {"type": int, "help": "cut every N instructions, as gem5 needs, not at markers"},
    "timeout": {"type": float, "help": "stop a run that passes no marker for so many seconds"},
    "select.regions": {"type": int, "help": "at most this many (default: 50)"},
    "select.seed": {"type": int},
    "select.target_error": {"type": float, "help": "choose the cheapest regions that meet it (%%)"},
    "timing.pilots": {"type": int, "help": "timing runs that selection sees (default: 2)"},
    "timing.runs": {"type": int, "help": "timing runs that score it (default: 5)"},
    "window.begin": {"metavar": "MARKER[#CALL]", "help": "the region of interest starts after it"},
    "window.end": {"metavar": "MARKER[#CALL]", "help": "and ends with this one"},
    "window.nvtx": {"metavar": "RANGE", "help": "or it is this NVTX range"},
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
        help=f"{', '.join(_TARGETS)}, a file of results/NAME/, or prepare, which only installs "
        "and builds (default: %(default)s)",
    )
    parser.add_argument("--slurm", action="store_true", help="submit the steps to a Slurm cluster")
    parser.add_argument(
        "--snakemake",
        action="append",
        default=[],
        metavar="=FLAG",
        help="pass a flag on, as in --snakemake=--keep-going",
    )
    workload = parser.add_argument_group("the workload (docs/configuration.md)")
    workload.add_argument("--env", type=key_and_value, action="append", metavar="KEY=VALUE")
    workload.add_argument("--gpu-only", action="store_true", help="run the host without Valgrind")
    for key, details in _SETTINGS.items():
        name = key.rpartition(".")[2]
        flag = "--" + name.replace("_", "-")
        workload.add_argument(flag, dest=key, **{"metavar": name.upper(), **details})


def _given_settings(args: argparse.Namespace) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key in _SETTINGS:
        if (value := getattr(args, key)) is not None:
            group, _, name = key.rpartition(".")
            (settings.setdefault(group, {}) if group else settings)[name] = value
    if args.env:
        settings["environment"] = dict(args.env)
    if args.gpu_only:
        settings["cpu_profiler"] = "none"
    return settings


def _load(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML. {error}") from error
    if not isinstance(config, dict):
        raise InputError(f"{path}: must hold settings, as `key: value` lines.")
    return config


def _local_config() -> list[Path]:
    """./config.yaml, unless it is some other program's."""
    path = Path("config.yaml")
    ours = rb"^(\xef\xbb\xbf)?(workloads|tools|tools_dir):"
    return [path] if path.is_file() and re.search(ours, path.read_bytes(), re.MULTILINE) else []


def _check_files(command: list[str], inputs: list[str]) -> None:
    if not command:
        raise InputError("Give the program's command after --.")
    if "/" in command[0] and not shutil.which(command[0]):
        raise InputError(f"{command[0]}: is not a program that can be run.")
    for file in inputs:
        if not Path(file).exists():
            raise InputError(f"{file}: this input does not exist.")


def run(args: argparse.Namespace) -> int:
    check_name(args.name)
    folder = Path("results") / args.name
    saved = folder / "config.yaml"
    configs = args.configfile or _local_config()
    settings = _given_settings(args)
    if "command" in args:
        _check_files(args.command, settings.get("inputs", []))
        settings["command"] = args.command
    else:
        earlier = _load(saved)["workloads"][args.name] if saved.is_file() else {}
        # Only a command given here earlier is remembered; a config file speaks for itself.
        if "command" in earlier:
            for key, value in settings.items():
                earlier[key] = earlier.get(key, {}) | value if isinstance(value, dict) else value
            settings = earlier
    for config in configs:
        _load(config)
    draft = folder.parent / f".{args.name}.yaml"
    write_text(draft, yaml.safe_dump({"workloads": {args.name: settings}}, allow_unicode=True))
    preparing = args.target == "prepare"
    target = Path("prepare") if preparing else folder / _TARGETS.get(args.target, args.target)
    declared = folder / "workload.json"
    before = declared.exists() and declared.stat().st_mtime_ns
    status = 1
    try:
        flags = [f"--cores={args.cores}", *(slurm_flags() if args.slurm else []), *args.snakemake]
        status = run_snakemake(target, [*configs, draft], flags)
    finally:
        # A refused command must not replace the one that the stored results came from.
        if (
            settings
            and declared.exists()
            and (status == 0 or declared.stat().st_mtime_ns != before)
        ):
            draft.replace(saved)
        draft.unlink(missing_ok=True)
    if status == 0 and not preparing:
        print(target)
    return status
