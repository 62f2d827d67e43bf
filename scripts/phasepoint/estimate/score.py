"""`phasepoint score`: a selection's estimate beside the total that whole timing runs measured."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phasepoint.estimate.estimator import Estimate, estimate_total, multipliers, region_totals
from phasepoint.estimate.scoring import Scorer
from phasepoint.estimate.stalls import Steady, without_stalls
from phasepoint.estimate.unmatched import widened
from phasepoint.formats.alternatives import Alternative, read_alternatives
from phasepoint.formats.differences import ADVICE, MOST_UNMATCHED, Difference, difference_of
from phasepoint.formats.estimates import FORMAT_VERSION
from phasepoint.formats.markers import read_markers
from phasepoint.formats.metrics import (
    is_time,
    refuse_overwrite,
    refuse_repeats,
    slice_values,
)
from phasepoint.formats.regions import Region, read_regions, refuse_unscaled
from phasepoint.formats.repeats import check_whole_runs
from phasepoint.formats.window import Window, read_window
from phasepoint.simulators.measurements import read_whole_run
from phasepoint.support.errors import InputError, warn
from phasepoint.support.files import write_json

MANY_STALLS_PERCENT = 5


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--regions", type=Path, required=True, metavar="regions.csv")
    parser.add_argument(
        "--alternatives", type=Path, metavar="FILE", help="also score these, from `compare`"
    )
    parser.add_argument("--window", type=Path, metavar="FILE", help="the one given to `select`")
    parser.add_argument("--markers", type=Path, metavar="FILE", help="gives the transfer error")
    parser.add_argument(
        "--measurements",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="RUN.csv",
        help="timing runs of every slice, which selection has not seen",
    )
    parser.add_argument(
        "--repeats",
        action="store_true",
        help="the runs are of one design, however much they differ",
    )
    parser.add_argument("--metric", required=True, metavar="COLUMN", help="such as wall_ns")
    parser.add_argument("--output", type=Path, required=True, metavar="score.json")


def _read_runs(
    paths: Sequence[Path], metric: str, window: Window | None, markers: Sequence[str] | None
) -> tuple[NDArray[np.float64], Window, list[Difference]]:
    """A row for each run and a column for each slice, with 0 outside the window."""
    tables = [read_whole_run(path, metric) for path in paths]
    slices = max(len(table) for table in tables) if markers is None else len(markers)
    window = window or Window(0, slices - 1)
    if markers is None:
        slices = max(slices, window.last_slice + 1)
    if not 0 <= window.first_slice <= window.last_slice < slices:
        raise InputError(
            f"the window covers slices {window.first_slice} to {window.last_slice}, "
            f"but the markers are of slices 0 to {slices - 1}."
        )
    runs = []
    for path, table in zip(paths, tables, strict=True):
        if markers is not None and table.index.max() >= slices:
            raise InputError(
                f"{path}: goes up to slice {table.index.max()}, but the markers end at slice "
                f"{slices - 1}. Both must be of the same program and input."
            )
        # A window longer than the table lacks a row early on; do not list all its slices.
        numbers = window.first_slice + np.arange(min(len(window), len(table) + 1))
        # Without the vectors, any slice may be one that launches no kernel.
        runs.append(slice_values(path, table, metric, numbers, np.array(True)))
        if not runs[-1].any():
            raise InputError(f"{path}: {metric} is 0 in every slice, so there is nothing to score.")
    differences = [
        difference_of(table.loc[window.first_slice : window.last_slice], metric) for table in tables
    ]
    tables.clear()
    outside = window.first_slice, slices - 1 - window.last_slice
    return np.pad(runs, ((0, 0), outside)), window, differences


def _refuse_unlike(paths: Sequence[Path], differences: Sequence[Difference]) -> None:
    """`match` allows any start-up, and the window may hold one. Times vary, hence the margin."""
    for path, difference in zip(paths, differences, strict=True):
        if difference.unmatched > 2 * MOST_UNMATCHED:
            raise InputError(
                f"{path}: within the window, work worth {difference.unmatched:.0%} of it is in "
                "this run or in the profile, but not in both. If they differ while they start, "
                f"give the workload a pilot, or a later window.begin. {ADVICE}"
            )


def _check_within(path: Path, regions: Sequence[Region], window: Window) -> None:
    for region in regions:
        if region.first_slice < window.first_slice or region.last_slice > window.last_slice:
            raise InputError(
                f"{path}: region {region.region} lies outside the slices being scored, "
                f"{window.first_slice} to {window.last_slice}. "
                "Use the same run and --window as for the selection."
            )


def _check_same_trace(path: Path, regions: Sequence[Region], window: Window) -> None:
    launches = sum(region.stratum_slices or 0 for region in regions)
    if regions[0].trace_launches and launches != len(window):
        raise InputError(
            f"{path}: stands for {launches:,} launches, but the runs have {len(window):,}. Give "
            "whole runs. `phasepoint report --launches` scores the regions of one --device."
        )


def _pilots_among(
    args: argparse.Namespace, regions: Sequence[Region], runs: NDArray[np.float64]
) -> list[Path]:
    return [
        path
        for path, values in zip(args.measurements, region_totals(regions, runs), strict=True)
        if is_time(args.metric) and values.tolist() == [region.pilot for region in regions]
    ]


def _figures(
    regions: Sequence[Region],
    alternatives: Sequence[Alternative],
    runs: NDArray[np.float64],
    markers: Sequence[str] | None,
    estimate: Estimate,
) -> dict[str, Any]:
    scorer = Scorer(runs.mean(axis=0), markers)
    region_runs, totals = region_totals(regions, runs), runs.sum(axis=1)
    return {
        **asdict(estimate),
        "measured": totals.mean(),
        **asdict(scorer.score(regions)),
        "spread_percent": 100 * np.ptp(totals) / totals.mean(),
        "runs": [
            {"measured": total, "estimate": estimate}
            for total, estimate in zip(totals, region_runs @ multipliers(regions), strict=True)
        ],
        "alternatives": [
            {
                "method": alternative.method,
                "regions_asked": alternative.regions_asked,
                "regions": len(alternative.regions),
                "seed": alternative.seed,
                **asdict(scorer.score(alternative.regions)),
            }
            for alternative in alternatives
        ],
    }


def _despite_stalls(regions: Sequence[Region], steady: Steady, metric: str) -> Estimate | None:
    """The usual interval allows for the stalls that the pilots saw, which this total lacks."""
    unpiloted = [replace(region, metric=None) for region in regions]
    found = estimate_total(unpiloted, region_totals(regions, steady.runs), metric)
    if found.high is None:
        return None
    noise = (steady.noise_percent(regions) or 0) / 100 * found.estimate
    width = math.hypot(found.high - found.estimate, noise)
    return Estimate(found.estimate, max(found.estimate - width, 0), found.estimate + width)


def score_runs(
    regions: Sequence[Region],
    alternatives: Sequence[Alternative],
    runs: NDArray[np.float64],
    markers: Sequence[str] | None,
    metric: str,
    differences: Sequence[Difference] = (),
) -> dict[str, Any]:
    """The content of `score.json`: every figure as measured, and again without the stalls."""

    def figures(of: NDArray[np.float64], estimate: Estimate | None = None) -> dict[str, Any]:
        estimate = estimate or estimate_total(regions, region_totals(regions, of), metric)
        return _figures(regions, alternatives, of, markers, widened(estimate, differences))

    steady = without_stalls(runs, metric)
    stall_percent = max(0, 100 * (1 - steady.runs.sum() / runs.sum()))
    stalled = stall_percent > MANY_STALLS_PERCENT
    steady_figures = figures(
        steady.runs, _despite_stalls(regions, steady, metric) if stalled else None
    )
    return {
        "metric": metric,
        "regions": len(regions),
        "sampling_error_percent": steady_figures["error_percent"],
        "noise_percent": steady.noise_percent(regions),
        "stall_percent": stall_percent if steady.tells_stalls else None,
        **figures(runs),
        "without_stalls": steady_figures,
        "differences": [
            {f"{key}_percent": 100 * share for key, share in asdict(one).items()}
            for one in differences
        ],
    }


def run(args: argparse.Namespace) -> None:
    refuse_repeats(args.measurements, "--measurements")
    refuse_overwrite(
        [args.output],
        [args.regions, args.alternatives, args.window, args.markers, *args.measurements],
    )
    regions = read_regions(args.regions)
    refuse_unscaled(args.regions, regions, "a score")
    alternatives = read_alternatives(args.alternatives) if args.alternatives else []
    markers = read_markers(args.markers) if args.markers else None
    window = read_window(args.window) if args.window else None
    runs, window, differences = _read_runs(args.measurements, args.metric, window, markers)
    _refuse_unlike(args.measurements, differences)
    if not args.repeats:
        check_whole_runs(args.measurements, args.metric, runs)
    _check_within(args.regions, regions, window)
    _check_same_trace(args.regions, regions, window)
    for alternative in alternatives:
        _check_within(args.alternatives, alternative.regions, window)

    pilots = _pilots_among(args, regions, runs)
    for path in pilots:
        warn(f"{path} is the pilot that chose these regions, so a report will give no score.")
    score = score_runs(regions, alternatives, runs, markers, args.metric, differences)
    write_json(args.output, FORMAT_VERSION, score | {"includes_pilot": bool(pilots)})
