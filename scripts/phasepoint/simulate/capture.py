"""`phasepoint capture`: the regions that a simulator does not have yet, in one run."""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from phasepoint.formats.outcomes import WHOLE, drift_file
from phasepoint.formats.regions import read_regions
from phasepoint.formats.reuse import read_slices
from phasepoint.record.recorder import Recorder
from phasepoint.simulate.arguments import add_region_arguments, remove_outdated, source_of
from phasepoint.simulate.designs import parse_designs, simulator_of
from phasepoint.simulate.running import run_program
from phasepoint.support.files import remove_path, write_text


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_region_arguments(parser)
    parser.add_argument(
        "--regions", type=Path, metavar="regions.csv", help="default: the whole run"
    )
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
    simulator, captured = simulator_of(designs[0]), folder / "captured"
    numbers = sorted(r.first_slice for r in read_regions(args.regions)) if args.regions else []
    places: Sequence[object] = numbers or [WHOLE]
    folder.mkdir(parents=True, exist_ok=True)
    _drop_outdated(folder, simulator.name)
    # A region whose capture was cut off before its drift was known must be captured again.
    for path in (captured / str(number) for number in numbers):
        if not drift_file(path).exists():
            remove_path(path)
    if not all((captured / str(place)).exists() for place in places):
        what = "the regions" if numbers else "the whole run"
        recorder = Recorder(args, f"capturing {what} of {args.workload.parent.name}")
        slices = read_slices(args.slices)
        source = source_of(args, slices.interval)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as traces:
            runner = partial(run_program, recorder, traces=Path(traces))
            if numbers:
                wanted = {n: path for n in numbers if not (path := captured / str(n)).exists()}
                length = simulator.capture(designs, source, slices, wanted, runner)
                drift = (length - int(slices.instructions.sum())) / slices.interval if length else 0
                for path in wanted.values():
                    write_text(drift_file(path), f"{drift}\n")
            else:
                simulator.capture_whole(designs, source, slices, captured / WHOLE, runner)
    write_text(args.output, "".join(f"{place}\n" for place in places))
