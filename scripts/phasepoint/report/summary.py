"""`summary.json`: the report's figures, for scripts (docs/formats.md)."""

import platform
import statistics
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from phasepoint import __version__
from phasepoint.formats.runs import Run
from phasepoint.report.results import Results
from phasepoint.simulators.warmup import WARMUP_LAUNCHES

FORMAT_VERSION = 1
_PACKAGES = ("snakemake", "numpy", "scipy", "scikit-learn")


def _speedup_with_warmup(results: Results, metric: str) -> float | None:
    times = results.times[metric]
    needed = np.zeros(results.slices, dtype=bool)
    for region in results.regions_for(metric):
        needed[max(0, region.first_slice - WARMUP_LAUNCHES) : region.last_slice + 1] = True
    cost = times[needed].sum()
    return float(times[results.window.rows].sum() / cost) if cost else None


def _metric(results: Results, estimate: dict[str, Any]) -> dict[str, Any]:
    metric = estimate["metric"]
    figures = {key: value for key, value in estimate.items() if key != "metric"}
    if metric in results.times:
        times, window = results.times[metric], results.window
        if metric == "gpu_ns":
            figures["speedup_with_warmup"] = _speedup_with_warmup(results, metric)
            figures["warmup_launches"] = WARMUP_LAUNCHES
        figures["before_window"] = float(times[: window.first_slice].sum())
        figures["after_window"] = float(times[window.last_slice + 1 :].sum())
    return figures


def _timer_overhead_percent(timings: list[Run]) -> float | None:
    """By the program's own clock if it prints one; else whole processes, start-up included."""
    ratios = [
        run.duration.reported / run.baseline.reported
        if run.duration.reported and run.baseline.reported
        else run.duration.wall_ns / run.baseline.wall_ns
        for run in timings
        if run.baseline
    ]
    return 100 * (statistics.median(ratios) - 1) if ratios else None


def _slowdowns(results: Results) -> dict[str, float | None]:
    whole = window = None
    if results.profile and results.timings:
        bare = [run.baseline for run in results.timings if run.baseline]
        native = [duration.wall_ns for duration in bare or [r.duration for r in results.timings]]
        whole = results.profile.duration.wall_ns / statistics.median(native)
    if results.notes and results.notes.marker_ns and "wall_ns" in results.times:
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


def summarise(name: str, results: Results, warnings: list[str]) -> dict[str, Any]:
    measured_on = results.timings[0] if results.timings else results.profile
    return {
        "workload": name,
        "slices": results.slices,
        "window": [results.window.first_slice, results.window.last_slice],
        "regions": len(results.regions),
        "metrics": {e["metric"]: _metric(results, e) for e in results.estimates},
        "instructions": {
            stream.name: int(stream.instructions()[results.window.rows].sum())
            for stream in results.streams
        },
        **_slowdowns(results),
        "timer_overhead_percent": _timer_overhead_percent(results.timings),
        "warnings": warnings,
        "versions": _versions(results),
        "machine": measured_on.hardware if measured_on else {},
    }
