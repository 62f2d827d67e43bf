"""`phasepoint run`: a command becomes a config, and the pipeline builds its report."""

import argparse
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from phasepoint.formats.config import read_config
from phasepoint.formats.origin import portable, read_origin
from phasepoint.formats.workload import UNREAD_PIPE, read_private, update_private
from phasepoint.pipeline.config import local_configs, merged
from phasepoint.pipeline.guards import lock
from phasepoint.pipeline.names import check_name, folder_name
from phasepoint.pipeline.options import add_workload_options, given_settings
from phasepoint.pipeline.ownership import mark, require_ours
from phasepoint.pipeline.slurm import SLURM_TRIES, slurm_flags
from phasepoint.pipeline.snakemake import run_snakemake
from phasepoint.pipeline.stdin import drop_other_pipes, is_fed, redirection, store_pipe
from phasepoint.pipeline.upgrade import move_remembered_command
from phasepoint.pipeline.workloads import names_work, trace_cannot_run
from phasepoint.record.staleness import STDIN_WANTED
from phasepoint.simulators.base import Boundary
from phasepoint.simulators.registry import exports
from phasepoint.support.errors import InputError

_TARGETS = {
    "report": "report.html",
    "regions": "regions.csv",
    "designs": "designs.html",
    "counters": "ncu-cold/estimates.csv",
    "early-estimate": "early/estimate.json",
}
_DRY_FLAGS = {"--dry-run", "--dryrun", "-n", "-np", "--dag", "--rulegraph", "--summary"}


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
        help=f"{', '.join(_TARGETS)}, export/FORMAT ({', '.join(exports())}), a file of "
        "results/NAME/, or prepare, which only installs and builds (default: report, or "
        "designs for a trace)",
    )
    parser.add_argument(
        "--validate", action="store_true", help="with --target designs, simulate the whole run too"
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


def _configured(name: str, configs: list[Path]) -> dict[str, Any]:
    workloads = merged(map(read_config, configs)).get("workloads")
    entry = workloads.get(name) if isinstance(workloads, dict) else None
    return entry if isinstance(entry, dict) else {}


def _remembered(folder: Path, configured: Any) -> dict[str, Any]:
    """A command that was written in the config since then is the later one."""
    move_remembered_command(folder)
    private = read_private(folder / "workload.json")
    if configured and configured != private.get("configured", configured):
        return {}
    return dict(private.get("remembered") or {})


def _settings(args: argparse.Namespace, earlier: dict[str, Any]) -> dict[str, Any]:
    settings, stdin = given_settings(args), redirection()
    if "command" in args:
        _check_files(args.command, settings.get("inputs", []))
        return settings | {"command": args.command} | ({"stdin": portable(stdin)} if stdin else {})
    if "trace" in settings:
        return settings
    # An idle pipe is only inherited, and must not displace the input that the workload has.
    if stdin and (stdin != UNREAD_PIPE or is_fed()):
        settings["stdin"] = stdin
    # Only a command given here earlier is remembered; a config file speaks for itself.
    return merged([earlier, settings]) if names_work(earlier) else settings


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    """The config of this run alone. A cluster's jobs read it again, so no other may replace it."""
    path = folder.with_name(f".{folder.name}.yaml")
    descriptor = lock(path, folder, private=True)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
        os.close(descriptor)


@contextmanager
def _remembering(
    folder: Path, settings: dict[str, Any], configured: Any, dry: bool
) -> Iterator[None]:
    """An interrupted run keeps its command. A refused or dry one must not replace the profile's."""
    file, profile, existed = folder / "workload.json", folder / "profile", folder.exists()
    profiled = read_origin(profile)
    mark(folder)
    earlier = {k: v for k, v in read_private(file).items() if k in ("remembered", "configured")}
    update_private(file, remembered=settings, configured=configured)
    take_back = dry
    try:
        yield
    except InputError:
        take_back |= not file.exists() or read_origin(profile) == profiled is not None
        raise
    finally:
        if take_back and not existed and not file.exists():
            shutil.rmtree(folder)
        elif take_back and "remembered" in earlier:
            update_private(file, **earlier)


def _needed_for(target: str) -> dict[str, str]:
    """A simulator that finds its regions by counting instructions needs an exact profile."""
    export = exports().get(target.removeprefix("export/").rstrip("/"))
    is_counted = export and export.takes == (Boundary.INSTRUCTIONS,)
    return {"cpu_profiler": "valgrind"} if is_counted else {}


def run(args: argparse.Namespace) -> int:
    check_name(args.name)
    validation: dict[str, Any] = {"validate_designs": True} if args.validate else {}
    folder = Path("results") / folder_name(args.name)
    require_ours(folder)
    configs = args.configfile or local_configs()
    entry = _configured(args.name, configs)
    configured = entry.get("command") or entry.get("trace")
    settings = _settings(args, _remembered(folder, configured))
    has_trace = "trace" in settings or ("command" not in settings and "trace" in entry)
    wanted = args.target or ("designs" if has_trace else "report")
    if has_trace and not wanted.startswith("designs"):
        raise trace_cannot_run(args.name)
    if args.validate and not wanted.startswith("designs"):
        raise InputError("--validate goes with --target designs.")
    dry = not _DRY_FLAGS.isdisjoint(args.snakemake)
    flags = [f"--cores={args.cores}", *(slurm_flags() if args.slurm else []), *args.snakemake]
    own_retries = any(flag.startswith("--retries") for flag in args.snakemake)
    tries = SLURM_TRIES if args.slurm and not own_retries else 1
    preparing = wanted == "prepare"
    target = Path("prepare") if preparing else folder / _TARGETS.get(wanted, wanted)

    needed = {} if "cpu_profiler" in entry else _needed_for(wanted)

    with _draft(folder) as draft, _remembering(folder, settings, configured, dry):

        def attempt() -> int:
            config = {"workloads": {args.name: needed | settings}} | validation
            draft.write_text(yaml.safe_dump(config, allow_unicode=True), encoding="utf-8")
            return run_snakemake(target, [*configs, draft], flags, tries)

        try:
            status = attempt()
        except InputError as error:
            if str(error) != STDIN_WANTED or redirection() is None:
                raise
            settings["stdin"] = (portable if "command" in settings else str)(store_pipe(folder))
            update_private(folder / "workload.json", remembered=settings)
            status = attempt()
        if status == 0 and not dry:
            drop_other_pipes(folder, settings.get("stdin"))
    if status == 0 and not preparing:
        print(target)
    return status
