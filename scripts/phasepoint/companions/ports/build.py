"""`phasepoint port-build`: a folder with the variant's program, if it compiles, and the verdict."""

import argparse
import shlex
from dataclasses import asdict
from pathlib import Path

from phasepoint.companions.checks.execution import Invocation
from phasepoint.companions.checks.status import CheckError, Result, Status
from phasepoint.companions.ports.port import VARIANTS, Port, port_from_json
from phasepoint.companions.ports.toolchains import compile_words
from phasepoint.host.machine_programs import add_tool_option
from phasepoint.host.toolchain import Tool, read_tools
from phasepoint.support.files import atomic_directory, read_json, write_json

FORMAT_VERSION = 1
PROGRAM = "program"
_RECEIPT = "build.json"


def add_port_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=port_from_json, required=True, help="its settings, as JSON")
    parser.add_argument("--sycl-device", default="auto", help="such as opencl:cpu or cuda:0")
    parser.add_argument("--output", type=Path, required=True, help="a folder")


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("variant", choices=VARIANTS)
    add_port_options(parser)
    add_tool_option(parser)


def build(
    port: Port, variant: str, tools: dict[str, Tool], sycl_device: str, program: Path
) -> Result:
    try:
        words = compile_words(variant, tools, sycl_device)
    except CheckError as problem:
        return Result(problem.status, str(problem))
    words += dict.fromkeys(f"-I{Path(header).parent}" for header in port.headers)
    words += [*port.sources[variant], *port.flags.get(variant, [])]
    try:
        said = Invocation([words[0], "--version"]).run().stdout.splitlines()
        Invocation([*words, "-o", str(program)]).run()
    except CheckError as problem:
        report = problem.of_reference if variant == "cpp" else problem.result
        return report(Path(words[0]).name)
    version = next((line for line in said if "release" in line), said[0] if said else words[0])
    evidence = {"compiler": words[0], "command": shlex.join(words)}
    return Result(Status.OK, f"compiled by {version}", evidence)


def read_build(folder: Path) -> Result:
    fields = read_json(folder / _RECEIPT, FORMAT_VERSION)
    return Result(Status(fields.pop("status")), **fields)


def run(args: argparse.Namespace) -> None:
    tools = read_tools(args.tool)
    with atomic_directory(args.output, _RECEIPT) as folder:
        result = build(args.port, args.variant, tools, args.sycl_device, folder / PROGRAM)
        write_json(folder / _RECEIPT, FORMAT_VERSION, asdict(result))
