"""`phasepoint doctor`: each back end as ready or missing, with the fix."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from phasepoint.backends import BACKENDS
from phasepoint.backends.kits import KITS, kit_advice, kit_folder
from phasepoint.host.gpus import visible_gpus
from phasepoint.host.toolchain import adopt
from phasepoint.pipeline.config import (
    DEFAULTS,
    SCHEMA,
    check_config,
    local_configs,
    read_config,
    tool_prefixes,
)
from phasepoint.support.errors import InputError


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile", type=Path, help="for its `tools` and `tools_dir` (default: ./config.yaml)"
    )


def _tool_fixes(names: tuple[str, ...], config: Mapping[str, Any]) -> Iterator[str]:
    for name in names:
        try:
            tool = adopt(name, [Path(prefix) for prefix in tool_prefixes(config, name)])
            if name in KITS and not tool.prefixes:
                yield kit_advice(name)
            elif name in KITS:
                kit_folder(tool)
        except InputError as error:
            yield str(error)


def run(args: argparse.Namespace) -> None:
    config = read_config(DEFAULTS)
    for path in [args.configfile] if args.configfile else local_configs():
        config |= read_config(path)
    settings = {key: config[key] for key in ("tools", "tools_dir")}
    check_config(settings, SCHEMA)
    receipts = Path(settings["tools_dir"]) / "tools"
    print(f"GPUs: {', '.join(visible_gpus()) or 'none'}")
    for name, backend in sorted(BACKENDS.items()):
        fixes = [*backend.fixes(), *_tool_fixes(backend.tools, settings)]
        print(f"{name:<9}{'missing' if fixes else 'ready':<9}{backend.purpose}")
        for fix in fixes:
            print(f"{'':<18}Fix: {fix}")
        pending = [
            tool
            for tool in backend.tools
            if not tool_prefixes(settings, tool) and not (receipts / f"{tool}.json").exists()
        ]
        if pending and not fixes:
            print(f"{'':<18}Its first use installs {' and '.join(pending)} from conda-forge.")
