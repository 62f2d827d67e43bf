"""`phasepoint simulator-profile`: a study's slices, as the simulator itself cuts them."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from phasepoint.aggregate.counts import read_counts
from phasepoint.aggregate.placement import working_threads
from phasepoint.formats.origin import origin_file, read_origin, write_origin
from phasepoint.formats.reuse import MOST_SLICES, write_slices
from phasepoint.formats.streams import write_npz
from phasepoint.record.recorder import Recorder
from phasepoint.simulate.arguments import add_study_arguments, remove_outdated, source_of
from phasepoint.simulate.designs import IDENTITY, parse_designs, short_digest, simulator_of
from phasepoint.simulate.running import require_fixed_places, run_program
from phasepoint.simulators.design import Design
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_directory, file_sha256, write_json
from phasepoint.support.shipped import PACKAGE


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_study_arguments(parser)
    parser.add_argument("--interval", type=int, required=True)
    parser.add_argument("--made-from", help="a digest of the trace and the settings, to be kept")
    parser.add_argument("--output", type=Path, required=True, help="a folder")


def _forget_simulator(folder: Path, designs: Iterable[Design]) -> None:
    """A rebuilt simulator must repeat its own design, and not the profile that all share."""
    if not (origin := read_origin(folder)):
        return
    theirs = {path.resolve() for design in designs for path in design.files()}
    files = {
        name: state
        for name, state in origin.files.items()
        if (path := Path(name).resolve()) not in theirs and not path.is_relative_to(PACKAGE)
    }
    programs = {name: path for name, path in origin.programs.items() if path in files}

    def of_others(listed: dict[str, list[str]]) -> dict[str, list[str]]:
        """gem5 lists its own folder, where the next design may be built."""
        return {
            place: names
            for place, names in listed.items()
            if not (names and all(Path(place, name).resolve() in theirs for name in names))
        }

    origin = replace(origin, listings=of_others(origin.listings), series=of_others(origin.series))
    write_origin(folder, replace(origin, files=files, programs=programs))


def run(args: argparse.Namespace) -> None:
    remove_outdated(args)
    designs = list(parse_designs(args.designs).values())
    recorder = Recorder(args, f"profiling {args.workload.parent.name} in {designs[0].simulator}")
    with atomic_directory(args.output, IDENTITY) as folder:
        streams, slices = simulator_of(designs[0]).profile(
            designs,
            source_of(args, args.interval, folder),
            lambda invocation: run_program(recorder, invocation, folder),
        )
        if not 0 < len(slices) <= MOST_SLICES:
            raise InputError(
                f"The run has {len(slices):,} slices, and a study takes from 1 to {MOST_SLICES:,}."
                + " Give a longer --interval." * (slices.unit == "instructions" and len(slices) > 0)
            )
        # Our Valgrind tool tells of threads, whatever else it was asked for.
        if counted := [read_counts(path, with_slices=False) for path in folder.glob("*.cpu")]:
            slices = replace(slices, threads=working_threads(counted) or 1)
        require_fixed_places(simulator_of(designs[0]), slices)
        write_npz(folder / "vectors.npz", streams)
        write_slices(folder / "slices.npz", slices)
        _forget_simulator(folder, designs)
        work = args.made_from or file_sha256(origin_file(args.same_as or folder))
        digest = short_digest(work, file_sha256(folder / "slices.npz"))
        write_json(folder / IDENTITY, 1, {"made_from": args.made_from, "digest": digest})
