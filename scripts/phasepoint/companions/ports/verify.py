"""`phasepoint verify`: run a reference and a candidate on each input, and compare."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from phasepoint.companions.checks import options
from phasepoint.companions.checks.comparison import Tolerance, compare, over_inputs
from phasepoint.companions.checks.execution import Invocation, split_command
from phasepoint.companions.checks.outputs import OutputFormat, produce
from phasepoint.companions.checks.status import CheckError, Result
from phasepoint.companions.ports.printing import add_common_options, answer, device_environment
from phasepoint.support.errors import InputError


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Commands may use {input} and {output}; without {output}, numbers are read from stdout. "
        "The exit status is 0 for ok, 1 for fail, and 2 if the check could not be made."
    )
    add = parser.add_argument
    add("--ref", required=True, metavar="COMMAND", help="the reference")
    add("--cand", required=True, metavar="COMMAND", help="the candidate")
    add("--input", type=Path, action="append", default=[], help="fills {input} (repeatable)")
    add("--mode", choices=("auto", "array", "audio"), default="auto", help="auto: audio for WAV")
    add(
        "--threshold-dbfs",
        type=options.bounded(float, -1000, 0),
        default=Tolerance.threshold_dbfs,
        help="the highest residual peak of audio (default: -96)",
    )
    add("--work-dir", type=Path, help="keep the outputs, in a new folder under this one")
    add_common_options(parser)
    options.add_comparison_options(parser, "1e-5, or 0 with --max-ulp")


def verify(
    reference: Invocation,
    candidate: Invocation,
    form: OutputFormat,
    tolerance: Tolerance,
    folder: Path,
) -> Result:
    try:
        wanted, _, _ = produce(reference, form, folder / "reference")
    except CheckError as problem:
        return problem.of_reference("the reference")
    try:
        found, _, _ = produce(candidate, form, folder / "candidate")
    except CheckError as problem:
        return problem.result("the candidate")
    return compare(wanted, found, tolerance)


def run(args: argparse.Namespace) -> int:
    environment = device_environment(args.device)
    reference, candidate = (
        Invocation(split_command(command), environment, args.timeout)
        for command in (args.ref, args.cand)
    )
    if (reference.uses("input") or candidate.uses("input")) != bool(args.input):
        raise InputError("--input and {input} in a command go together, but only one is given.")
    for path in args.input:
        path.stat()
    tolerance = options.chosen_tolerance(args)
    tolerance = replace(tolerance, mode=args.mode, threshold_dbfs=args.threshold_dbfs)
    if args.work_dir:
        args.work_dir.mkdir(parents=True, exist_ok=True)
    results = {}
    with tempfile.TemporaryDirectory(prefix="phasepoint-") as scratch:
        folder = Path(tempfile.mkdtemp(prefix="verify-", dir=args.work_dir or scratch))
        for number, path in enumerate(args.input or [""]):
            form = options.chosen_format(
                args, ".wav" if args.mode == "audio" else Path(path).suffix
            )
            pair = reference.fill(input=path), candidate.fill(input=path)
            results[str(path)] = verify(*pair, form, tolerance, folder / str(number))
    result = over_inputs(results)
    if args.work_dir:
        result.evidence["work_dir"] = str(folder)
    return answer("verify", result, args.summary)
