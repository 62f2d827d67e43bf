"""`phasepoint build`: a folder of native/ becomes a back end that runs can attach."""

import argparse
from pathlib import Path

from phasepoint.backends import BACKENDS
from phasepoint.backends.base import is_supported_platform
from phasepoint.host.toolchain import read_tools
from phasepoint.record.receipts import write_receipt
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backend", choices=BACKENDS)
    parser.add_argument(
        "--tools", type=Path, nargs="*", default=[], help="receipts from `phasepoint install`"
    )
    parser.add_argument("--output", type=Path, required=True, help="a folder, beside `markers`")


def run(args: argparse.Namespace) -> None:
    if not is_supported_platform():
        raise InputError("Profiling and timing need Linux on x86-64.")
    backend = BACKENDS[args.backend]
    tools = read_tools(args.tools)
    if missing := [name for name in backend.tools if name not in tools]:
        raise InputError(f"{backend.name} needs the receipt of {' and '.join(missing)} in --tools.")
    with atomic_directory(args.output.absolute(), "backend.json") as folder:
        backend(folder).build(tools)
        write_receipt(folder, backend.name, backend.versions(tools))
