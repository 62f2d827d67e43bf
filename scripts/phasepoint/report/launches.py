"""`phasepoint report --launches`: the page for regions that were selected from a trace."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from phasepoint.estimate.estimator import estimate_total, region_totals
from phasepoint.estimate.scoring import Scorer
from phasepoint.formats.estimates import read_estimates
from phasepoint.formats.launches import check_regions, read_trace, times_as_in
from phasepoint.formats.launches.trace import METRIC, Floats, Trace
from phasepoint.formats.metrics import refuse_overwrite, refuse_repeats
from phasepoint.formats.regions import Region, read_regions
from phasepoint.report import names
from phasepoint.report.phases import COLOURS, OTHER
from phasepoint.simulators.warmup import WARMUP_LAUNCHES, with_warmup
from phasepoint.support.errors import InputError
from phasepoint.support.files import write_json
from phasepoint.support.pages import write_page

FORMAT_VERSION = 1
TEMPLATE = Path(__file__).parent / "templates" / "launches.html"
MOST_KERNELS, TIMELINE_BINS, LONGEST_NAME = 25, 120, 2000
_BRACKETED = re.compile(r"<[^<>]*>|\([^()]*\)")


def _short(name: str) -> str:
    """Without arguments, which take up most of a C++ name."""
    short = names.brief(name).replace("(anonymous namespace)::", "")
    while _BRACKETED.search(short):
        short = _BRACKETED.sub("", short)
    return (short.removeprefix("void ").strip() or name)[:90]


def _kernels(trace: Trace, rows: slice, regions: Sequence[Region]) -> pd.DataFrame:
    """By falling share of the time."""
    held = np.r_[tuple(region.rows for region in regions)]
    multipliers = np.repeat([r.multiplier for r in regions], [r.slices for r in regions])
    total, size = trace.times[rows].sum(), len(trace.names)
    counted = np.bincount(trace.kernels[held], multipliers * trace.times[held], size)
    table = pd.DataFrame(
        {
            "name": [name[:LONGEST_NAME] for name in trace.names],
            "launches": np.bincount(trace.kernels[rows], minlength=size),
            "held": np.bincount(trace.kernels[held], minlength=size),
            "percent": 100 * np.bincount(trace.kernels[rows], trace.times[rows], size) / total,
            "counted_percent": 100 * counted / total,
        }
    )
    return table[table["launches"] > 0].sort_values("percent", ascending=False)


def _draw_timeline(
    trace: Trace, rows: slice, regions: Sequence[Region], largest: Sequence[int], path: Path
) -> None:
    launches = rows.stop - rows.start
    bins, colours = min(launches, TIMELINE_BINS), [*COLOURS[: len(largest)], OTHER]
    ranks = np.full(len(trace.names), len(largest))
    ranks[list(largest)] = range(len(largest))
    cells = ranks[trace.kernels[rows]] * bins + np.arange(launches) * bins // launches
    times = np.bincount(cells, trace.times[rows], len(colours) * bins).reshape(-1, bins)
    edges = np.linspace(rows.start, rows.stop, bins + 1)
    with sns.axes_style("white"):
        figure = Figure(figsize=(11, 3.4), dpi=110, layout="constrained")
        marks, axes = figure.subplots(2, sharex=True, height_ratios=[1, 12])
        shares = np.c_[times, times[:, -1]] / times.sum()
        axes.stackplot(edges, shares, colors=colours, step="post", linewidth=0)
        axes.set(xlabel="launch", ylabel="share of the GPU time", xlim=(rows.start, rows.stop))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        marks.plot([r.first_slice for r in regions], [0] * len(regions), "kv", clip_on=False)
        marks.axis("off")
        sns.despine(figure)
        figure.savefig(path)


def _other_runs(args: argparse.Namespace, trace: Trace, regions: Sequence[Region]) -> Floats:
    refuse_repeats(args.measurements, "--measurements")
    runs = np.array([times_as_in(trace, read_trace(path)) for path in args.measurements])
    pilots = [region.pilot for region in regions]
    for path, run in zip(args.measurements, runs, strict=True):
        if region_totals(regions, run).tolist() == pilots or np.array_equal(run, trace.times):
            raise InputError(f"{path}: chose these regions, so it cannot score them. Leave it out.")
    return runs


def _score(trace: Trace, rows: slice, regions: Sequence[Region], runs: Floats) -> dict[str, Any]:
    """Against the other runs. Without any, only what the pilot cannot flatter."""
    times = np.zeros(len(trace))
    times[rows] = runs[:, rows].mean(axis=0) if len(runs) else trace.times[rows]
    # A kernel may be named like a marker that launches nothing.
    markers = [f"k{kernel}" for kernel in range(len(trace.names))]
    score = asdict(Scorer(times, list(map(markers.__getitem__, trace.kernels))).score(regions))
    if not len(runs):
        return score | {"error_percent": None}
    estimate = estimate_total(regions, region_totals(regions, runs), METRIC)
    return score | asdict(estimate) | {"measured": float(times.sum())}


def report_on_trace(args: argparse.Namespace) -> None:
    if args.vectors or len(args.regions) != 1:
        raise InputError("--launches needs one file of --regions, and no --vectors.")
    inputs = [args.launches, *args.regions, *args.estimates, *args.measurements]
    refuse_overwrite([args.output, args.summary], inputs)
    regions, trace = read_regions(args.regions[0]), read_trace(args.launches)
    if not regions[0].trace_launches:
        raise InputError(f"{args.regions[0]}: is not from `select --launches`. Give its --vectors.")
    check_regions(trace, regions)
    device = None if regions[0].first_launch is None else regions[0].device
    rows = trace.devices.get(device or "", slice(0, len(trace)))
    kernels = _kernels(trace, rows, regions)
    summary = {
        "name": args.name or args.launches.name,
        "launches": rows.stop - rows.start,
        "kernels": len(kernels),
        METRIC: float(trace.times[rows].sum()),
        "copies_ns": trace.copies_ns,
        "regions": len(regions),
        "unseen_percent": float(kernels["percent"][kernels["held"] == 0].sum()),
        "scoring_runs": len(args.measurements),
        **_score(trace, rows, regions, _other_runs(args, trace, regions)),
    }
    shown = kernels.head(MOST_KERNELS)
    context = {
        "summary": summary,
        "trace": trace,
        "device": device,
        "description": args.description,
        "regions": regions,
        "stretches": len(
            with_warmup((range(r.first_slice, r.rows.stop) for r in regions), WARMUP_LAUNCHES)
        ),
        "warmup": WARMUP_LAUNCHES,
        "kernels": shown.to_dict("records"),
        "rest": kernels.drop(shown.index).drop(columns="name").sum().to_dict(),
        "colours": [*COLOURS, *[OTHER] * MOST_KERNELS],
        "estimates": [estimate for path in args.estimates for estimate in read_estimates(path)],
        "names": names,
        "short": _short,
    }
    with TemporaryDirectory() as folder:
        figure = Path(folder, "timeline.png")
        _draw_timeline(trace, rows, regions, shown.index[: len(COLOURS)].tolist(), figure)
        write_page(args.output, TEMPLATE, context | {"figure": figure})
    if args.summary:
        write_json(args.summary, FORMAT_VERSION, summary)
