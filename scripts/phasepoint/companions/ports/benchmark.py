"""`phasepoint benchmark`: process time and kernel time of commands, taken in turn."""

import argparse
import tempfile
from pathlib import Path

from phasepoint.companions.checks import options
from phasepoint.companions.checks.benchmarking import interleave, speedup, timing_result
from phasepoint.companions.checks.execution import Invocation, split_command
from phasepoint.companions.checks.status import Result, worst
from phasepoint.companions.ports.printing import add_common_options, answer, device_environment
from phasepoint.support.errors import InputError


def register_parser(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("commands", nargs="+", metavar="COMMAND", help="in quotes; later ones are set by the first")
    add("--input", type=Path, help="fills {input}; {output} is a scratch file")
    add("--warmup", type=options.bounded(int, 0, 10_000), default=1, help="(default: 1)")
    add_common_options(parser)
    options.add_timing_options(parser, runs=20)


def run(args: argparse.Namespace) -> int:
    reported = options.chosen_reported_time(args)
    environment = device_environment(args.device)
    commands = [Invocation(split_command(c), environment, args.timeout) for c in args.commands]
    if not args.input and any(command.uses("input") for command in commands):
        raise InputError("a command uses {input}. Give the file with --input.")
    with tempfile.TemporaryDirectory(prefix="phasepoint-") as folder:
        output = Path(folder, f"output{args.input.suffix if args.input else '.out'}")
        variants = {
            str(number): command.fill(input=args.input, output=output).run
            for number, command in enumerate(commands)
        }
        timings = list(interleave(variants, args.runs, args.warmup, reported).values())
    results = [timing_result("the command", timing) for timing in timings]
    lines, cases = [], []
    for command, timing, result in zip(args.commands, timings, results, strict=True):
        line = f"`{command}`: {result.summary}"
        case = {"command": command, "status": result.status, **result.evidence}
        if timing is not timings[0] and result.ok and results[0].ok:
            gain = speedup(timings[0].judged_ms, timing.judged_ms)
            loss = speedup(timing.judged_ms, timings[0].judged_ms)
            clear = gain.beyond_noise() or loss.beyond_noise()
            case |= {"speedup": gain.ratio, "beyond_noise": clear}
            line += f"; {gain.ratio:.3g}× the first's speed{'' if clear else ', within the noise'}"
        lines.append(line)
        cases.append(case)
    limitations = list(dict.fromkeys(note for result in results for note in result.limitations))
    status = worst(result.status for result in results)
    whole = Result(status, "\n".join(lines), {"cases": cases}, limitations)
    return answer("benchmark", whole, args.summary)
