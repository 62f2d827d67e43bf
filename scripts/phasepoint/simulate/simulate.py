"""`phasepoint simulate`: one design on one region, or on the whole run."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from phasepoint.formats.outcomes import (
    INSTRUCTIONS,
    PRINTED,
    WHOLE,
    Outcome,
    drift_file,
    write_outcome,
)
from phasepoint.formats.reuse import DRIFT, read_slices
from phasepoint.formats.secrets import find_secrets, hide
from phasepoint.host.processes import kill_tree
from phasepoint.record.program_log import program_log, tail
from phasepoint.record.recorder import Recorder
from phasepoint.simulate.arguments import add_region_arguments, remove_outdated, source_of
from phasepoint.simulate.designs import design_digest, parse_designs, simulator_of
from phasepoint.simulate.follow import following
from phasepoint.simulate.running import require_fixed_places, run_program
from phasepoint.simulators.design import Design, Invocation, Job
from phasepoint.support.errors import InputError

# Detailed simulators manage about ten times this.
_SLOWEST_INSTRUCTIONS_PER_S = 10_000
_START_UP_S = 600
# A simulated GPU takes a second to launch a kernel, and a lone warp leaves most of it idle.
_LAUNCH_S, _SLOWEST_WARP_PER_S = 60, 100


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_region_arguments(parser)
    parser.add_argument("--digest", help="of the design and its files, when the job was planned")
    parser.add_argument("--slice", required=True, help=f"the region's, or `{WHOLE}`")
    parser.add_argument("--region", help="its number, for messages")
    parser.add_argument("--capture", type=Path, help="the region, from `phasepoint capture`")
    parser.add_argument(
        "--output", type=Path, required=True, help="the simulator's files go to a folder beside it"
    )


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise InputError(
            f"it was stopped after {seconds:,.6g} s. If it is only slow, raise its timeout."
        )

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _run_alone(follower: Sequence[str], words: Sequence[str], log_file: Path) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    secrets = find_secrets(words, {})
    with program_log(log_file, secrets) as log:
        process = subprocess.Popen(
            [*follower, *words], stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            status = process.wait()
        finally:
            if process.returncode is None:
                kill_tree(process.pid)
                process.wait()
        said = "".join(f"\n  {line}" for line in tail(log).splitlines()[-15:])
    if status:
        how = (
            f"was killed by a signal ({signal.strsignal(-status)})"
            if status < 0
            else f"exited with status {status}"
        )
        output = f"Its output is in {log_file} and ends:{said}" if said else "It printed nothing."
        raise InputError(hide(f"`{shlex.join(words)}` {how}. {output}", secrets))


def _seconds_allowed(design: Design, job: Job) -> float:
    if design.timeout:
        return design.timeout * (len(job.slices) if job.slice is None else 1)
    if job.slices.unit == "launches":
        launches = len(job.slices) if job.slice is None else 1
        return _START_UP_S + _LAUNCH_S * launches + job.instructions / _SLOWEST_WARP_PER_S
    return _START_UP_S + (job.before + job.instructions) / _SLOWEST_INSTRUCTIONS_PER_S


def _run(
    design: Design,
    job: Job,
    args: argparse.Namespace,
    files: dict[str, str],
    invocation: Invocation,
) -> None:
    with ExitStack() as stack:
        followed = following(job, args.workload, files)
        follower = stack.enter_context(followed) if design.files() else []
        deadline = _deadline(_seconds_allowed(design, job))
        if invocation.runs_program:
            recorder = Recorder(args, "its run")
            recorder.limit = deadline
            run_program(recorder, invocation, job.folder, follower)
        else:
            stack.enter_context(deadline)
            _run_alone(follower, invocation.words, args.program_log)


def _simulate(design: Design, job: Job, args: argparse.Namespace) -> Outcome:
    simulator = simulator_of(design)
    require_fixed_places(simulator, job.slices)
    files: dict[str, str] = {}
    outcome = simulator.simulate(design, job, partial(_run, design, job, args, files))
    measured = outcome.counts[INSTRUCTIONS]
    # A capture ends with the program, and one run's remainder is not quite another's.
    slack = job.slices.instructions.sum() * (bool(job.capture) and job.slice == len(job.slices) - 1)
    if abs(measured - job.instructions) > DRIFT * max(job.instructions, slack):
        cause = "It ended early" if measured < job.instructions else "Leave the warm-up out"
        raise InputError(
            f"it measured {measured:,.0f} instructions, not {job.instructions:,}. {cause}."
        )
    noted = job.capture and drift_file(job.capture)
    drift = float(noted.read_text()) if noted and noted.exists() else 0
    return replace(outcome, files=files, drift=drift)


def run(args: argparse.Namespace) -> None:
    remove_outdated(args)
    ((name, design),) = parse_designs(args.designs).items()
    slices = read_slices(args.slices)
    job = Job(
        args.workload.parent.name,
        source_of(args, slices.interval),
        slices,
        None if args.slice == WHOLE else int(args.slice),
        args.output.with_suffix(".files"),
        args.capture,
        {folder.name: folder for folder in args.backends},
    )
    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir(parents=True)
    (job.folder / PRINTED).symlink_to(
        os.path.relpath(args.program_log.resolve(), job.folder.resolve())
    )
    try:
        outcome = _simulate(design, job, args)
        if args.digest not in (None, design_digest(name, design)):
            raise InputError(
                "a file that its command names changed while the study ran. If the simulator "
                "writes it, put it beside {output}; otherwise run the same command again."
            )
    except InputError as error:
        place = (
            "the whole run" if job.slice is None else f"region {args.region} (slice {job.slice})"
        )
        raise InputError(
            f"Design {name} failed on {place} of {job.workload}: {error}\n"
            "There is no estimate. The finished simulations are kept."
        ) from None
    write_outcome(args.output, outcome)
