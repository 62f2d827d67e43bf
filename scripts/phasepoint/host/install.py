"""`phasepoint install`: one file of workflow/envs/ becomes a prefix and a receipt."""

import argparse
import asyncio
import hashlib
import multiprocessing
import os
import re
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import yaml

from phasepoint.host.toolchain import Tool, adopt, write_tool
from phasepoint.support.errors import InputError

_NEEDS_QUOTES = re.compile(r"[^\w/.+@~-]")


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--environment", type=Path, required=True, help="a conda environment file")
    parser.add_argument(
        "--existing",
        type=Path,
        action="append",
        default=[],
        help="the prefix of an installation to use instead; needs no network (repeatable)",
    )
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        help="the receipt; the tool goes in a folder beside it",
    )


def run(args: argparse.Namespace) -> None:
    name = args.environment.stem
    if args.existing:
        tool = adopt(name, args.existing)
    else:
        prefix = usable_prefix(args.output.absolute().with_suffix(".env"))
        # rattler's threads can crash an interpreter that shuts down; a forked one never does.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            tool = child.submit(install, name, args.environment, prefix).result()
    write_tool(args.output, tool)


def usable_prefix(wanted: Path) -> Path:
    """Conda writes a prefix, unquoted, into gcc's specs, scripts and library search paths."""
    if not _NEEDS_QUOTES.search(str(wanted)):
        return wanted
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    digest = hashlib.sha256(os.fsencode(wanted)).hexdigest()[:16]
    prefix = data / "phasepoint" / digest / wanted.name
    if odd := _NEEDS_QUOTES.search(str(prefix)):
        raise InputError(
            f"Tools from conda-forge work neither in {wanted.parent} nor in {data}, whose name "
            f"holds {odd[0]!r}. Set tools_dir in the config to a folder with a plain name."
        )
    print(f"{wanted.stem}: cannot work in {wanted.parent}, so goes to {prefix}", file=sys.stderr)
    return prefix


def install(name: str, environment_file: Path, prefix: Path) -> Tool:
    return asyncio.run(_install(name, environment_file, prefix))


async def _install(name: str, environment_file: Path, prefix: Path) -> Tool:
    # Imported here so that a site with its own tools can do without py-rattler.
    import rattler
    from rattler import exceptions

    environment = yaml.safe_load(environment_file.read_bytes())
    specs = environment["dependencies"]
    print(f"{name}: installing {', '.join(specs)}", file=sys.stderr)
    # Claiming a driver lets a login node without a GPU prepare the compute nodes' tools.
    driver = rattler.VirtualPackageOverrides(cuda=rattler.Override.string("12.9"))
    try:
        records = await rattler.solve(
            [channel for channel in environment["channels"] if channel != "nodefaults"],
            specs,
            virtual_packages=rattler.VirtualPackage.detect(driver),
        )
        # Conda prefixes can't be moved into place, so the receipt is what marks one as whole.
        shutil.rmtree(prefix, ignore_errors=True)
        await rattler.install(
            records, prefix, execute_link_scripts=False, show_progress=sys.stderr.isatty()
        )
    except (exceptions.GatewayError, exceptions.SolverError, exceptions.InstallerError) as error:
        raise InputError(
            f"could not install {name} from conda-forge: {error}\n"
            f"Without network, point tools.{name} in the config at an existing installation."
        ) from error
    wanted = {spec.split()[0] for spec in specs}
    versions = {r.name.normalized: str(r.version) for r in records if r.name.normalized in wanted}
    return Tool(name, [str(prefix)], dict(sorted(versions.items())))
