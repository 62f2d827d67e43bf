"""One native run, pinned and steadied, that stamps every slice."""

import argparse
import os
from dataclasses import asdict, replace
from pathlib import Path

from phasepoint.formats.runs import read_run, write_run
from phasepoint.host.conditions.measure import SteadyRun
from phasepoint.record.recorder import Recorder, add_recording_arguments

# The CUDA driver and CUPTI each keep a thread busy at times.
GPU_HELPER_CORES = 2


def add_steady_arguments(parser: argparse.ArgumentParser, required: bool) -> None:
    parser.add_argument(
        "--steady", type=Path, required=required, help="from `phasepoint machine-build steady`"
    )
    parser.add_argument("--threads", type=int, help="pin to this many cores (default: all)")
    parser.add_argument("--tune", action="store_true", help="also fix turbo and the governor")


def steadied(args: argparse.Namespace, recorder: Recorder) -> SteadyRun:
    cores = len(os.sched_getaffinity(0))
    if args.threads:
        cores = min(cores, args.threads + GPU_HELPER_CORES * recorder.uses_gpu)
    # A launcher such as mpirun does its own binding.
    pinned = None if recorder.workload.launcher else cores
    return SteadyRun(args.steady, pinned, args.tune, recorder.uses_gpu)


def add_timing_arguments(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    add_steady_arguments(parser, required=True)
    parser.add_argument(
        "--baseline", action="store_true", help="also run bare, to measure the timer's overhead"
    )
    parser.add_argument("--output", type=Path, required=True, help="a folder for the traces")


class Timer:
    def __init__(self, args: argparse.Namespace, expected_markers: int | None) -> None:
        self.args = args
        self.recorder = Recorder(args, f"timing {args.output.name}", expected_markers)

    def time(self, traces: Path) -> None:
        steady = steadied(self.args, self.recorder)
        duration = self.recorder.record(traces, profiling=False, steady=steady)
        self.recorder.require_markers(traces)
        run = self.recorder.describe(duration)
        write_run(traces, replace(run, conditions=asdict(steady.conditions)))

    def add_baseline(self, traces: Path) -> None:
        if self.args.baseline:
            run = read_run(traces)
            steady = steadied(self.args, self.recorder)
            baseline = self.recorder.run_bare(run.duration.wall_ns / 1e9, steady)
            write_run(traces, replace(run, baseline=baseline))
