"""`phasepoint doctor`: each back end as ready or missing, with the fix."""

import argparse
import os
import platform
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from phasepoint.core.errors import InputError
from phasepoint.core.gpus import visible_gpus
from phasepoint.core.toolchain import Tool
from phasepoint.recording.backends import BACKENDS
from phasepoint.recording.backends.base import Backend
from phasepoint.recording.backends.kits import KITS, kit_advice, kit_folder

# A back end that needs no tool of ours can still need something of the user's.
_DEVICES = {
    "opencl": "install an OpenCL runtime, such as your GPU vendor's or PoCL",
    "mpi": "put mpirun on the PATH",
}


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile", type=Path, help="for its `tools` and `tools_dir` (default: ./config.yaml)"
    )


def _has_device(name: str) -> bool:
    if name == "mpi":
        return any(map(shutil.which, ("mpirun", "mpiexec", "srun")))
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
    return vendors.is_file() or any(vendors.glob("*.icd")) or "OCL_ICD_FILENAMES" in os.environ


def _fixes(backend: type[Backend], own: Mapping[str, list[str]]) -> Iterator[str]:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        yield "use Linux on x86-64"
    if backend.needs_gpu and not visible_gpus():
        yield "use a machine with an NVIDIA GPU and driver, and check CUDA_VISIBLE_DEVICES"
    if backend.name in _DEVICES and not _has_device(backend.name):
        yield _DEVICES[backend.name]
    for tool in backend.tools:
        for prefix in own.get(tool, []):
            if not Path(prefix).expanduser().is_dir():
                yield f"correct tools.{tool}: {prefix} is not a folder"
        if tool in KITS:
            try:
                kit_folder(Tool(tool, [os.path.expanduser(p) for p in own.get(tool, [])], {}))  # noqa: PTH111
            except InputError:
                yield kit_advice(tool).rstrip(".")


def run(args: argparse.Namespace) -> None:
    path = args.configfile or Path("config.yaml")
    try:
        config = (
            (yaml.safe_load(path.read_bytes()) or {}) if args.configfile or path.exists() else {}
        )
        own = {
            tool: [prefixes] if isinstance(prefixes, str) else list(prefixes)
            for tool, prefixes in config.get("tools", {}).items()
        }
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise InputError(f"{path}: is not a phasepoint config ({error})") from error
    receipts = Path(config.get("tools_dir", ".phasepoint")) / "tools"
    print(f"GPUs: {', '.join(visible_gpus()) or 'none'}")
    for name, backend in sorted(BACKENDS.items()):
        fixes = list(_fixes(backend, own))
        print(f"{name:<9}{'missing' if fixes else 'ready':<9}{backend.purpose}")
        pending = [
            t for t in backend.tools if t not in own and not (receipts / f"{t}.json").exists()
        ]
        for fix in fixes:
            print(f"{'':<18}Fix: {fix}.")
        if pending and not fixes:
            print(f"{'':<18}Its first use installs {' and '.join(pending)} from conda-forge.")
