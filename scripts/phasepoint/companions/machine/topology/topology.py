"""`phasepoint topology`: record sweeps, or take recorded ones, and write what they show."""

import argparse
import platform
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from phasepoint.companions.machine.hierarchy import Hierarchy, finding_text, write_hierarchy
from phasepoint.companions.machine.topology.cpu_analysis import analyse_cpu
from phasepoint.companions.machine.topology.cpu_sweeps import sweep_cpu
from phasepoint.companions.machine.topology.gpu_analysis import analyse_gpu
from phasepoint.companions.machine.topology.gpu_sweeps import sweep_gpu
from phasepoint.companions.machine.topology.mt4g import write_mt4g_files
from phasepoint.companions.machine.topology.recording import (
    Recording,
    read_recording,
    start_probe,
    write_recording,
)
from phasepoint.host.gpus import visible_gpus
from phasepoint.host.machine_programs import add_program_options, chosen_program
from phasepoint.support.errors import InputError, warn

# mt4g 0.1's flag, that of 1.x, and the levels that they select.
_GROUPS = (
    (["-l1", "--l1"], ["l1"]),
    (["-l2", "--l2"], ["l2"]),
    (["-txt", "--texture"], ["texture"]),
    (["-ro", "--readonly"], ["readOnly"]),
    (["-c", "--constant"], ["constant.l1", "constant.l1.5"]),
    (["--shared"], ["shared"]),
    (["--memory"], ["main"]),
)
_COLUMNS = {
    "size": "size",
    "segment_size": "segment",
    "line_size": "line",
    "fetch_size": "fetch",
    "sector_size": "sector",
    "copies": "copies",
}


def device_id(text: str) -> int:
    if not re.fullmatch(r":?[0-9]{1,4}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a GPU's number; write -d:0 or -d 0")
    return int(text.removeprefix(":"))


def register_parser(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "-d",
        "--device-id",
        type=device_id,
        metavar="ID",
        help="the GPU, also written -d:ID (default: 0, or the CPU if there is no GPU)",
    )
    source.add_argument("--cpu", action="store_true", help="measure the CPU's caches instead")
    source.add_argument(
        "--sweeps", type=Path, metavar="FILE", help="analyse recorded sweeps; measure nothing"
    )
    groups = parser.add_argument_group("GPU levels to measure (default: all)")
    for flags, keys in _GROUPS:
        groups.add_argument(
            *flags, dest="groups", action="append_const", const=keys, help=" and ".join(keys)
        )
    parser.add_argument("--random", action="store_true", help="shuffle the GPU's warm chains")
    parser.add_argument(
        "--output", type=Path, default=Path(), metavar="DIR", help="the folder (default: this one)"
    )
    add_program_options(parser)


def _measure(args: argparse.Namespace) -> Recording:
    gpus = [] if args.cpu else visible_gpus()
    on_gpu = bool(gpus or args.groups or args.random or args.device_id is not None)
    device = args.device_id or 0
    if on_gpu and device >= len(gpus):
        visible = ", ".join(f"{number} ({name})" for number, name in enumerate(gpus)) or "none"
        raise InputError(
            f"GPU {device} was asked for, but the visible GPUs are: {visible}. "
            "Choose one of them, check CUDA_VISIBLE_DEVICES, or use --cpu."
        )
    if not on_gpu and not args.cpu:
        warn("no NVIDIA GPU is visible, so the CPU is measured")
    kind = "gpu" if on_gpu else "cpu"
    args.output.mkdir(parents=True, exist_ok=True)
    program = chosen_program(f"topology-{kind}", args)
    began = time.monotonic()
    with start_probe(kind, [program, str(device)]) as probe:
        if on_gpu:
            groups = args.groups or [keys for _, keys in _GROUPS]
            sweep_gpu(probe, {key for keys in groups for key in keys}, args.random)
        else:
            sweep_cpu(probe)
    probe.recording.facts |= {
        "shuffled": args.random or not on_gpu,
        "seconds": round(time.monotonic() - began, 1),
        "os": f"{platform.system()} {platform.release()}",
        "timestamp": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
    }
    return probe.recording


def _analyse(recording: Recording) -> Hierarchy:
    return analyse_gpu(recording) if recording.device == "gpu" else analyse_cpu(recording)


def _print_table(hierarchy: Hierarchy) -> None:
    columns = [c for c in _COLUMNS if any(c in level.findings for level in hierarchy.levels)]
    rows = [["", *(_COLUMNS[column] for column in columns), "cycles", "ns", "confidence"]]
    for level in hierarchy.levels:
        latency, sure = level.latency, [f.confidence for f in level.findings.values() if f.value]
        times = [f"{latency.mean:.1f}", f"{latency.nanoseconds:.1f}"] if latency else ["", ""]
        findings = [finding_text(level, column) for column in columns]
        rows.append([level.title, *findings, *times, f"{min(sure):.2f}" if sure else ""])
    print(hierarchy.facts["name"])
    for title, *cells in rows:
        print(f"{title:14}" + "".join(f"{cell:>11}" for cell in cells).rstrip())
    for level in hierarchy.levels:
        if rates := [f"{way} {rate / 2**30:,.0f}" for way, rate in level.bytes_per_second.items()]:
            print(f"{level.title} bandwidth: {', '.join(rates)} GiB/s")
        for name, finding in level.findings.items():
            if finding.value is None:
                print(f"{level.title} {name.replace('_', ' ')} not found: {finding.reason}")


def run(args: argparse.Namespace) -> None:
    if (args.cpu or args.sweeps) and (args.groups or args.random):
        raise InputError("Levels and --random apply to measuring a GPU, not to --cpu or --sweeps.")
    if args.sweeps:
        recording = read_recording(args.sweeps)
        try:
            hierarchy = _analyse(recording)
        except (KeyError, IndexError, ValueError) as error:
            raise InputError(
                f"{args.sweeps}: incomplete recording ({error}); measure again"
            ) from error
    else:
        recording = _measure(args)
        write_recording(args.output / f"{recording.device}-sweeps.json", recording)
        hierarchy = _analyse(recording)
    write_hierarchy(args.output / f"{hierarchy.device}-topology.json", hierarchy)
    if hierarchy.device == "gpu":
        write_mt4g_files(args.output, hierarchy)
    _print_table(hierarchy)
    if hierarchy.facts.get("busy"):
        warn("another program was running on the GPU; measure again when it is idle")
