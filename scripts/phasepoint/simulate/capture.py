"""`phasepoint capture`: the regions that a simulator does not have yet, in one run."""

import argparse
import shutil
import tempfile
from pathlib import Path

from phasepoint.formats.regions import read_regions
from phasepoint.formats.reuse import read_slices
from phasepoint.record.recorder import Recorder
from phasepoint.simulate.arguments import add_region_arguments, remove_outdated, source_of
from phasepoint.simulate.designs import parse_designs, simulator_of
from phasepoint.simulate.running import run_program
from phasepoint.support.files import write_text


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_region_arguments(parser)
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument(
        "--output", type=Path, required=True, help="lists the regions, which are put beside it"
    )


def _drop_outdated(folder: Path, simulator: str) -> None:
    """Captures are large, and those of an earlier profile can never be used again."""
    for other in folder.parent.glob(f"{simulator}-{'[0-9a-f]' * 12}"):
        if other != folder and (other / "captured").is_dir():
            shutil.rmtree(other)


def run(args: argparse.Namespace) -> None:
    remove_outdated(args)
    designs, folder = list(parse_designs(args.designs).values()), args.output.parent
    simulator = simulator_of(designs[0])
    numbers = sorted(region.first_slice for region in read_regions(args.regions))
    files = {number: folder / "captured" / str(number) for number in numbers}
    folder.mkdir(parents=True, exist_ok=True)
    _drop_outdated(folder, simulator.name)
    if wanted := {number: path for number, path in files.items() if not path.exists()}:
        recorder = Recorder(args, f"capturing the regions of {args.workload.parent.name}")
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as traces:
            slices = read_slices(args.slices)
            simulator.capture(
                designs,
                source_of(args, slices.interval),
                slices,
                wanted,
                lambda invocation: run_program(recorder, invocation, Path(traces)),
            )
    write_text(args.output, "".join(f"{number}\n" for number in numbers))
