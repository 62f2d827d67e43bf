"""`summary.json`: the report's figures, for scripts (docs/formats.md)."""

import platform
import statistics
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasepoint import __version__
from phasepoint.estimate.scoring import Warmup
from phasepoint.formats.markers import INTERVAL
from phasepoint.formats.runs import Run
from phasepoint.formats.slices import Counted
from phasepoint.report.by_code import transfer_by_function
from phasepoint.report.device import copies, counting
from phasepoint.report.doubts import find_doubts
from phasepoint.report.headline import coverage, headlines
from phasepoint.report.names import metric_name
from phasepoint.report.results import Results
from phasepoint.report.verdict import judge, unsampled
from phasepoint.simulators.instructions import DEFAULT_WARMUP_INSTRUCTIONS
from phasepoint.simulators.warmup import WARMUP_LAUNCHES

FORMAT_VERSION = 1
_PACKAGES = ("snakemake", "numpy", "scipy", "scikit-learn")
_NOT_SAMPLED: dict[str, Any] = {
    **dict.fromkeys(("error_percent", "transfer_error_percent", "noise_percent")),
    "transfer_by_function_percent": None,
    **dict.fromkeys(("speedup", "net_speedup", "low", "high", "rerun_low", "rerun_high")),
    "interval_reason": "no sampling took place",
    "alternatives": [],
}


def _speedup_with_warmup(results: Results, metric: str) -> float | None:
    times = results.times[metric]
    needed = np.zeros(results.slices, dtype=bool)
    for region in results.regions_for(metric):
        needed[max(0, region.first_slice - WARMUP_LAUNCHES) : region.last_slice + 1] = True
    cost = times[needed].sum()
    return float(times[results.window.rows].sum() / cost) if cost else None


def _percent_within(results: Results, sizes: NDArray[np.float64]) -> float:
    return float(100 * (sizes[results.window.rows].sum() / sizes.sum()))


def _metric(results: Results, estimate: dict[str, Any]) -> dict[str, Any]:
    metric = estimate["metric"]
    figures = {key: value for key, value in estimate.items() if key != "metric"}
    if metric in results.times:
        times, window = results.times[metric], results.window
        if metric == "gpu_ns":
            figures["speedup_with_warmup"] = _speedup_with_warmup(results, metric)
            figures["warmup_launches"] = WARMUP_LAUNCHES
        if estimate.get("transfer_error_percent") is not None:
            figures["transfer_by_function_percent"] = transfer_by_function(results, metric)
        figures["before_window"], figures["after_window"] = outside = results.outside[metric]
        within = float(times[window.rows].sum())
        figures["window_percent"] = 100 * (within / (within + sum(outside)))
    if "measured" in figures:
        verdict = judge(results, estimate, metric_name(metric))
        figures |= {"verdict": verdict.kind, "no_score_reason": verdict.reason}
        if verdict.kind != "scored":
            figures["sampling_error_percent"] = None
            figures.pop("without_stalls", None)
        if verdict.kind == "unsampled":
            figures |= _NOT_SAMPLED | dict.fromkeys(figures.keys() & {"speedup_with_warmup"})
    return figures


def _in_instructions(results: Results) -> dict[str, Any]:
    """What the regions save, as far as the profile alone can tell."""
    counts = np.zeros(results.slices)
    counts[results.window.rows] = results.instructions[results.window.rows]
    own = sum(counts[region.rows].sum() for region in results.regions)
    total = counts.sum()
    verdict = unsampled(own / total, "instructions") if total else None
    net = warmup = None
    if results.markers and results.markers[0] != INTERVAL:
        warming = Warmup(results.markers)
        net, warmup = warming.net_speedup(results.regions, counts), warming.description
    elif own and (results.markers or results.regions[0].interval):
        net = float(total / (own + _warmup_instructions(results, counts)))
        warmup = f"{DEFAULT_WARMUP_INSTRUCTIONS:,} instructions"
    return {
        "instruction_speedup": float(total / own) if own and not verdict else None,
        "instruction_net_speedup": None if verdict else net,
        "warmup": warmup,
        "no_score_reason": verdict.reason if verdict and not results.estimates else None,
    }


def _warmup_instructions(results: Results, counts: NDArray[np.float64]) -> float:
    """A warm-up reaches back no further than the region before."""
    regions = sorted(results.regions, key=lambda region: region.first_slice)
    ends = [0, *(region.last_slice + 1 for region in regions)]
    return sum(
        min(DEFAULT_WARMUP_INSTRUCTIONS, float(counts[end : region.first_slice].sum()))
        for end, region in zip(ends, regions, strict=False)
    )


def timer_overheads(timings: list[Run]) -> list[float]:
    """In percent, for each pair: by the program's own clock, or else of whole processes."""
    ratios = [
        run.duration.reported / run.baseline.reported
        if run.duration.reported and run.baseline.reported
        else run.duration.wall_ns / run.baseline.wall_ns
        for run in timings
        if run.baseline
    ]
    return [100 * (ratio - 1) for ratio in ratios]


def _slowdowns(results: Results) -> dict[str, float | None]:
    whole = window = None
    if results.profile and results.timings:
        bare = [run.baseline for run in results.timings if run.baseline]
        native = [duration.wall_ns for duration in bare or [r.duration for r in results.timings]]
        whole = results.profile.duration.wall_ns / statistics.median(native)
    if results.notes and len(results.notes.marker_ns) and "wall_ns" in results.times:
        rows = results.window.rows
        profiled = np.diff(results.notes.marker_ns, prepend=0)[rows].sum()
        window = float(profiled / results.times["wall_ns"][rows].sum())
    return {"profiling_slowdown": whole, "profiling_slowdown_in_window": window}


def _versions(results: Results) -> dict[str, str]:
    versions = {"phasepoint": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue  # the commands also run without Snakemake
    for run in [*results.timings, *([results.profile] if results.profile else [])]:
        versions |= run.versions
    return versions


def _cpu_profiler(results: Results) -> str | None:
    if results.notes and results.notes.sampling:
        return "native"
    used = results.profile.backends if results.profile else []
    return next((name for name in ("valgrind", "pin", "command") if name in used), None)


def summarise(name: str, results: Results) -> dict[str, Any]:
    measured_on = results.timings[0] if results.timings else results.profile
    overheads = timer_overheads(results.timings)
    in_vectors = 1 - results.notes.share_left_out if results.notes else 1
    lacks_counts = np.any(results.device.get("counted", np.zeros(0)) == Counted.NOT)
    summary = {
        "workload": name,
        "slices": results.slices,
        "window": [results.window.first_slice, results.window.last_slice],
        "regions": len(results.regions),
        "metrics": {e["metric"]: _metric(results, e) for e in results.estimates},
        "cpu_profiler": _cpu_profiler(results),
        "cpu_unit": results.notes.cpu_unit if results.notes else "instructions",
        "instructions": {
            stream: int(work[results.window.rows].sum()) for stream, work in results.work.items()
        },
        "gpu_counts": counting(results),
        "copies": copies(results),
        "window_instructions_percent": {
            stream.name: _percent_within(results, stream.instructions())
            * (in_vectors if stream.name == "cpu" else 1)
            for stream in results.streams
            if stream.counts.nnz and not (stream.name == "gpu" and lacks_counts)
        },
        **_in_instructions(results),
        **_slowdowns(results),
        "timer_overhead_percent": statistics.median(overheads) if overheads else None,
        "timed_with": results.timings[0].steering if results.timings else {},
        "versions": _versions(results),
        "machine": measured_on.hardware if measured_on else {},
    }
    sentences = [text for pair in headlines(summary).values() for text in pair if text]
    return summary | {
        "headline": " ".join([*sentences, coverage(summary)]),
        "warnings": find_doubts(results, summary),
    }
