"""The options of `phasepoint run` that are settings of its workload."""

import argparse
from typing import Any

from phasepoint.support.arguments import count, key_and_value

# Each option is named as the last part of its key.
_SETTINGS: dict[str, dict[str, Any]] = {
    "inputs": {
        "nargs": "+",
        "action": "extend",
        "help": "inputs that are not found by following it",
    },
    "trace": {"help": "study a ChampSim trace or an Accel-Sim kernelslist.g, not a command"},
    "launcher": {"help": "starts the command, such as 'mpirun -np 2'"},
    "threads": {"type": int, "help": "default: OMP_NUM_THREADS, or every core"},
    "markers": {
        "help": "cuda, opencl, sycl, openmp, barriers, mpi, user, loops or none (default: auto)"
    },
    "cpu_profiler": {
        "help": "native samples the real run; valgrind counts exactly (default: auto)"
    },
    "interval": {"type": count, "help": "cut every N instructions, as gem5 needs, not at markers"},
    "gpu_counts": {
        "help": "bursts (default) counts some CUDA launches; instructions or branches, all"
    },
    "timeout": {"type": float, "help": "stop a run that passes no marker for so many seconds"},
    "select.regions": {"type": int, "help": "at most this many (default: 50)"},
    "select.region_slices": {"type": int, "help": "at most this many slices in a region"},
    "select.seed": {"type": int},
    "select.target_error": {"type": float, "help": "choose the cheapest regions that meet it (%%)"},
    "timing.pilots": {"type": int, "help": "timing runs that selection sees (default: 2)"},
    "timing.runs": {"type": int, "help": "timing runs that score it (default: 5)"},
    "window.begin": {"metavar": "MARKER[#CALL]", "help": "the region of interest starts after it"},
    "window.end": {"metavar": "MARKER[#CALL]", "help": "and ends with this one"},
    "window.nvtx": {"metavar": "RANGE", "help": "or it is this NVTX range"},
}


def add_workload_options(parser: argparse.ArgumentParser) -> None:
    workload = parser.add_argument_group("the workload (docs/configuration.md)")
    workload.add_argument("--env", type=key_and_value, action="append", metavar="KEY=VALUE")
    workload.add_argument("--gpu-only", action="store_true", help="do not profile the host")
    for key, details in _SETTINGS.items():
        name = key.rpartition(".")[2]
        flag = "--" + name.replace("_", "-")
        workload.add_argument(flag, dest=key, **{"metavar": name.upper(), **details})


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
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
