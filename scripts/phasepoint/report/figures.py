"""The figures of a workload's report, as PNG files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import ScalarFormatter
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from phasepoint.report.names import METHODS, METRICS
from phasepoint.report.phases import COLOURS, DIMENSIONS, OTHER, Phases, phase_name
from phasepoint.report.results import Results

TIMELINE_BINS, MATRIX_BINS, MOST_POINTS = 120, 240, 8000


def _legend(phases: Phases) -> list[Patch]:
    used = set(phases.colours)
    return [Patch(color=c, label=phase_name(c)) for c in [*COLOURS, OTHER] if c in used]


def _bin_edges(count: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, count, min(count, most) + 1).astype(np.int64)


def _differ(sizes: NDArray[np.float64]) -> bool:
    """A log axis would magnify the rounding of slices that are about equal, as intervals are."""
    return bool(sizes.max() > 2 * np.quantile(sizes, 0.05))


def _timeline(figure: Figure, phases: Phases) -> None:
    whole, close = figure.subplots(2, height_ratios=[3, 2])
    scale = 1e6
    unit = "wall time (ms)" if phases.timed else "instructions (millions)"
    edges = _bin_edges(len(phases.sizes), TIMELINE_BINS)
    widths, base = np.diff(edges), np.zeros(len(edges) - 1)
    for colour in [*(colour for colour, _ in phases.groups), OTHER]:
        part = (
            np.add.reduceat(phases.sizes * (phases.colours == colour), edges[:-1]) / widths / scale
        )
        whole.bar(phases.first + edges[:-1], part, widths, base, color=colour, align="edge", lw=0)
        base += part
    tops = np.full(len(phases.starts), base.max() * 1.07)
    (marks,) = whole.plot(phases.first + phases.starts, tops, "v", color="k", ms=4, label="region")
    whole.set(ylabel=f"mean {unit}\nof a slice", title="The whole stretch")
    shown = np.arange(len(phases.sizes))[phases.close_up]
    close.bar(
        phases.first + shown, phases.sizes[shown] / scale, 1, color=phases.colours[shown], lw=0
    )
    close.set(xlabel="slice", ylabel=unit.replace(" (", "\n("), title="A close-up, slice by slice")
    if _differ(phases.sizes[shown]):
        close.set_yscale("log")
    for axes in (whole, close):
        axes.margins(x=0.005)
    figure.legend(handles=[*_legend(phases), marks], loc="outside right center", title="phase")


def _matrix(axes: Axes, points: NDArray[np.float64], first: int, count: int, title: str) -> None:
    ends = (first, first + count)
    image = axes.imshow(
        cdist(points, points),
        cmap="mako",
        vmin=0,
        extent=(*ends, *ends[::-1]),
        interpolation="nearest",
    )
    axes.set(title=title, xlabel="slice", ylabel="slice")
    axes.grid(False)
    axes.figure.colorbar(image, ax=axes, shrink=0.8, label="distance")


def _similarity(figure: Figure, phases: Phases) -> None:
    whole, close = figure.subplots(1, 2)
    edges = _bin_edges(len(phases.sizes), MATRIX_BINS)
    sums = np.add.reduceat(phases.signatures, edges[:-1])
    _matrix(whole, sums / np.diff(edges)[:, None], phases.first, edges[-1], "The whole stretch")
    near = phases.signatures[phases.close_up]
    _matrix(close, near, phases.first + phases.close_up.start, len(near), "The close-up")


def _cluster_map(figure: Figure, phases: Phases) -> None:
    code, size = figure.subplots(1, 2)
    shown = np.random.default_rng(0).permutation(len(phases.sizes))[:MOST_POINTS]
    # The two extra rows let a run of one slice, or of equal ones, have a map too.
    sample = np.vstack([phases.signatures[shown], 1e-9 * np.eye(2, DIMENSIONS)])
    x, y = PCA(2, random_state=0).fit(sample).transform(phases.signatures).T
    for axes, height in ((code, y), (size, np.maximum(phases.sizes, 1))):
        axes.scatter(x[shown], height[shown], s=12, c=phases.colours[shown], alpha=0.5, lw=0)
        rings = axes.scatter(
            x[phases.chosen], height[phases.chosen], s=50, fc="none", ec="k", lw=0.8, label="region"
        )
        axes.set_xlabel("code, first principal component")
    code.set_ylabel("code, second principal component")
    size.set_ylabel("wall time (ns)" if phases.timed else "instructions")
    if _differ(phases.sizes[shown]):
        size.set_yscale("log")
    else:
        size.set_ylim(0, 1.1 * max(phases.sizes.max(), 1))
    figure.legend(handles=[*_legend(phases), rings], loc="outside right center", title="phase")


def _error_curves(figure: Figure, results: Results) -> None:
    scored = [estimate for estimate in results.estimates if estimate.get("alternatives")]
    lines = {}
    for axes, score in zip(figure.subplots(1, len(scored), squeeze=False)[0], scored, strict=True):
        table = pd.DataFrame(score["alternatives"])
        for (method, label), colour in zip(METHODS.items(), COLOURS, strict=False):
            own = table[table["method"] == method].groupby("regions_asked")["error_percent"].mean()
            if len(own):
                (lines[label],) = axes.plot(own.clip(lower=0.001), "o-", color=colour, label=label)
        axes.set(xscale="log", yscale="log", xlabel="regions allowed", ylabel="mean error")
        axes.set_title(METRICS.get(score["metric"], score["metric"]), parse_math=False)
        axes.set_xticks(sorted(set(table["regions_asked"])))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.yaxis.set_major_formatter("{x:g}%")
    figure.legend(handles=list(lines.values()), loc="outside right center")


def draw_figures(results: Results, phases: Phases, folder: Path) -> list[str]:
    """Writes NAME.png for each name returned."""
    drawings: dict[str, tuple[float, Callable[[Figure], None]]] = {
        "timeline": (5.2, lambda figure: _timeline(figure, phases)),
        "similarity": (4.4, lambda figure: _similarity(figure, phases)),
        "clusters": (4.2, lambda figure: _cluster_map(figure, phases)),
    }
    if any(estimate.get("alternatives") for estimate in results.estimates):
        drawings["errors"] = (3.8, lambda figure: _error_curves(figure, results))
    with sns.axes_style("whitegrid", {"grid.color": ".92", "legend.frameon": False}):
        for name, (height, draw) in drawings.items():
            figure = Figure(figsize=(11, height), dpi=130, layout="constrained")
            draw(figure)
            figure.savefig(folder / f"{name}.png")
    return list(drawings)
