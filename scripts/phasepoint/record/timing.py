"""`phasepoint time`: one native run, pinned and steadied, that stamps every slice."""

import argparse
import os
from dataclasses import asdict, replace
from pathlib import Path

from phasepoint.formats.runs import write_run
from phasepoint.host.conditions.measure import SteadyRun
from phasepoint.record.recorder import Recorder, add_recording_arguments
from phasepoint.support.files import atomic_directory

# The CUDA driver and CUPTI each keep a thread busy at times.
GPU_HELPER_CORES = 2


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_recording_arguments(parser)
    parser.add_argument(
        "--steady", type=Path, required=True, help="from `phasepoint machine-build steady`"
    )
    parser.add_argument("--threads", type=int, help="pin to this many cores (default: all)")
    parser.add_argument("--tune", action="store_true", help="also fix turbo and the governor")
    parser.add_argument(
        "--baseline", action="store_true", help="also run bare, to measure the timer's overhead"
    )
    parser.add_argument("--output", type=Path, required=True, help="a folder for the traces")


def run(args: argparse.Namespace) -> None:
    recorder = Recorder(args, f"timing {args.output.name}")
    cores = len(os.sched_getaffinity(0))
    if args.threads:
        cores = min(cores, args.threads + GPU_HELPER_CORES * recorder.uses_gpu)

    def steadied() -> SteadyRun:
        # A launcher such as mpirun does its own binding.
        pinned = None if recorder.workload.launcher else cores
        return SteadyRun(args.steady, pinned, args.tune, recorder.uses_gpu)

    with atomic_directory(args.output, "run.json") as traces:
        with steadied() as steady:
            duration = recorder.record(traces, profiling=False, prefix=steady.wrap)
        recorder.require_markers(traces)
        record = replace(recorder.describe(duration), conditions=asdict(steady.conditions))
        if args.baseline:
            with steadied() as steady:
                baseline = recorder.run_bare(duration.wall_ns / 1e9, steady.wrap)
            record = replace(record, baseline=baseline)
        write_run(traces, record)
