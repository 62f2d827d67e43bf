"""The command line of `phasepoint optimize`."""

import argparse
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from phasepoint.companions.checks import options
from phasepoint.companions.checks.benchmarking import RUNS_FOR_SIGNIFICANCE
from phasepoint.companions.checks.execution import Invocation, split_command
from phasepoint.companions.checks.options import bounded
from phasepoint.companions.optimize.hardware import Hardware, read_topology
from phasepoint.companions.optimize.planning import KINDS
from phasepoint.companions.optimize.project import DATABASE, reading_flags
from phasepoint.companions.optimize.trials import Recipe
from phasepoint.support.errors import InputError

MEASURED_TOPOLOGY = Path("results/machine/gpu-topology.json")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.cu [options] [-- -IDIR -DNAME --cuda-path=DIR ...]"
    parser.epilog = "The diff goes to stdout and the account to stderr. No file is ever changed."
    add = parser.add_argument
    add("source", type=Path, metavar="FILE.cu", help="the file that is compiled")
    add(
        "--rewrite",
        choices=KINDS,
        action="append",
        help="only this kind (repeatable); without --build, print its diff untried",
    )
    add("--compile-commands", type=Path, metavar="PATH", help=f"(default: the nearest {DATABASE})")
    add("--output", type=Path, help="a folder for rewrite.diff, the new files and report.json")

    add = parser.add_argument_group("sizing").add_argument
    add("--topology", type=Path, help=f"the measured GPU (default: {MEASURED_TOPOLOGY}, if there)")
    add("--csize", type=bounded(float, 1, 2**20), help="L1 in KiB (default: measured, or 32)")
    add("--nblks", type=bounded(int, 1, 64), help="blocks per SM (default: what fits, or 4)")
    add("--tbsize", type=bounded(int, 1, 32), help="warps per block (default: as launched, or 8)")
    add("--prdsize", type=bounded(int, 1, 1024), help="elements per thread (default: 1, then 4)")

    add = parser.add_argument_group("trying the rewrites").add_argument
    add("--build", metavar="COMMAND", help="compiles {source} to {program}")
    add("--run", metavar="COMMAND", help="runs {program}, which writes {output} or prints numbers")
    add("--min-gain", type=bounded(float, 0), default=2.0, metavar="PERCENT", help="(default: 2)")
    add("--sanitizer", metavar="COMMAND", help="compute-sanitizer, which what is kept must pass")
    add("--sanitizer-run", metavar="COMMAND", help="a smaller run for it (default: --run)")
    add(
        "--timer",
        type=Path,
        metavar="LIBRARY",
        help="libphasepoint_cupti_timer.so, to time kernels",
    )
    add("--jobs", type=bounded(int, 1, 1024), help="builds at once (default: the cores)")
    add("--profile", type=Path, metavar="RESULTS", help="results/NAME of the program's workload")
    add("--whole-run", metavar="COMMAND", help="the profiled run, if --run is a shorter one")
    options.add_timeout_option(parser)
    options.add_comparison_options(parser, "0")
    options.add_timing_options(parser, runs=10, least_runs=RUNS_FOR_SIGNIFICANCE)


def chosen_hardware(args: argparse.Namespace) -> Hardware:
    hardware = Hardware()
    if args.topology or (MEASURED_TOPOLOGY.exists() and not (args.csize and args.nblks)):
        hardware = read_topology(args.topology or MEASURED_TOPOLOGY)
    if args.csize:
        hardware = replace(hardware, cache_bytes=round(args.csize * 1024), origin="--csize")
    if args.nblks:
        hardware = replace(hardware, blocks_per_sm=args.nblks, threads_per_sm=None)
    return replace(hardware, warps_per_block=args.tbsize)


def chosen_command(args: argparse.Namespace, name: str, *needed: str) -> Invocation:
    command = Invocation(split_command(getattr(args, name)), timeout_s=args.timeout)
    for placeholder in needed:
        if not command.uses(placeholder):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} has no {{{placeholder}}}, so it would test no rewrite.")
    return command


def chosen_recipe(args: argparse.Namespace) -> Recipe | None:
    if bool(args.build) != bool(args.run):
        raise InputError("--build and --run go together, but only one is given.")
    if args.whole_run and not args.profile:
        raise InputError("--whole-run is for comparing with a prediction. Give --profile too.")
    if args.sanitizer_run and not args.sanitizer:
        raise InputError("--sanitizer-run needs --sanitizer.")
    if not args.build:
        if args.sanitizer or args.whole_run or args.timer:
            raise InputError("--sanitizer, --timer and --whole-run need --build and --run.")
        return None
    if args.timer and args.report_regex:
        raise InputError("--timer and --report-regex both give the kernels' time. Choose one.")
    if args.timer and not args.timer.is_file():
        raise InputError(
            f"--timer: {args.timer} is not a file. `snakemake .phasepoint/native/cupti` builds "
            "libphasepoint_cupti_timer.so in that folder."
        )
    sanitizer = split_command(args.sanitizer) if args.sanitizer else []
    if sanitizer and not shutil.which(sanitizer[0]):
        raise InputError(f"--sanitizer: {sanitizer[0]} is not on PATH. It is in the CUDA toolkit.")
    return Recipe(
        chosen_command(args, "build", "source", "program"),
        chosen_command(args, "run", "program"),
        options.chosen_format(args),
        replace(options.chosen_tolerance(args), atol=args.atol or 0.0, mode="array"),
        options.chosen_reported_time(args),
        sanitizer,
        args.jobs or len(os.sched_getaffinity(0)),
        args.timer,
        chosen_command(args, "sanitizer_run", "program") if args.sanitizer_run else None,
    )


def parser_flags(build: Sequence[str]) -> Iterator[str]:
    """What a build command says about how to read the file, and where its toolkit is."""
    if build and (compiler := shutil.which(build[0])) and Path(compiler).name == "nvcc":
        toolkit = Path(compiler).resolve().parent.parent
        if any(toolkit.glob("include/cuda_runtime.h")) or any(toolkit.glob("targets/*/include")):
            yield f"--cuda-path={toolkit}"
    yield from reading_flags(build)


def trying_command(args: argparse.Namespace, flags: Sequence[str]) -> str:
    """The same command with a usual build and run, for the user to adapt."""
    words = ["phasepoint", "optimize", str(args.source)]
    words += [f"--rewrite={kind}" for kind in args.rewrite or []]
    for name in ("compile_commands", "topology", "csize", "nblks", "tbsize", "prdsize", "profile"):
        if value := getattr(args, name):
            words.append(f"--{name.replace('_', '-')}={value}")
    build = ["nvcc", "-O3", "-arch=native", *(f for f in flags if not f.startswith("--cuda-"))]
    words += ["--build", f"{shlex.join(build)} {{source}} -o {{program}}", "--run", "{program}"]
    toolkit = [flag for flag in flags if flag.startswith("--cuda-path")]
    return shlex.join([*words, *(["--", *toolkit] if toolkit else [])])
