"""`phasepoint doctor`: each back end as ready or missing, with the fix."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

from phasepoint.backends import BACKENDS
from phasepoint.backends.kits import KITS, kit_advice, kit_folder
from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import adopt
from phasepoint.pipeline.config import local_configs, read_settings
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.registry import simulators
from phasepoint.support.errors import InputError


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile", type=Path, help="for its `tools` and `tools_dir` (default: ./config.yaml)"
    )


def _tool_fixes(names: tuple[str, ...], prefixes: Mapping[str, list[str]]) -> Iterator[str]:
    for name in names:
        try:
            tool = adopt(name, [Path(prefix) for prefix in prefixes.get(name, [])])
            if name in KITS and not tool.prefixes:
                yield kit_advice(name)
            elif name in KITS:
                kit_folder(tool)
        except InputError as error:
            yield str(error)


def run(args: argparse.Namespace) -> None:
    settings = read_settings([args.configfile] if args.configfile else local_configs())
    receipts = Path(settings.tools_dir) / "tools"
    print(f"GPUs: {', '.join(visible_gpus()) or 'none'}")
    for name, backend in BACKENDS.items():
        fixes = [*backend.fixes(), *_tool_fixes(backend.tools, settings.tools)]
        print(f"{name:<12}{'missing' if fixes else 'ready':<10}{backend.purpose}")
        for fix in fixes:
            print(f"{'':<22}Fix: {fix}")
        pending = [
            tool
            for tool in backend.tools
            if not settings.tools.get(tool) and not (receipts / f"{tool}.json").exists()
        ]
        if pending and not fixes:
            print(f"{'':<22}Its first use installs {' and '.join(pending)} from conda-forge.")
    print("Simulators and other tools that take regions:")
    for name, simulator in simulators().items():
        abilities = [f"export {export.name}" for export in simulator.exports]
        abilities += ["extrapolate from its output"] * bool(simulator.signature)
        abilities += ["run as a design"] * isinstance(simulator, Runnable)
        print(f"  {name:<20}{', '.join(abilities)}")
