"""The figures of a workload's report, as PNG files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from phasepoint.report.names import METHODS, metric_name
from phasepoint.report.phases import ALIKE, COLOURS, OTHER, Phases, phase_name

TIMELINE_BINS, MATRIX_BINS, MOST_POINTS = 120, 240, 8000
FEWEST_SLICES = 3
# Differences in code smaller than this are not worth an axis.
LEAST_DISTANCE = 0.05
LEAST_ERROR_PERCENT = 0.001


def _legend(phases: Phases) -> list[Patch]:
    used = set(phases.colours)
    return [Patch(color=c, label=phase_name(c)) for c in [*COLOURS, OTHER] if c in used]


def _bin_edges(count: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, count, min(count, most) + 1).astype(np.int64)


def _differ(sizes: NDArray[np.float64]) -> bool:
    """A log axis would magnify the rounding of slices that are about equal, as intervals are."""
    positive = sizes[sizes > 0]
    return bool(len(positive) and positive.max() > 10 * np.quantile(positive, 0.05))


def _scale(phases: Phases) -> tuple[float, str]:
    """A unit in which the slices' sizes are handy numbers, and the axis label for it."""
    units = ("ns", "µs", "ms", "s") if phases.metric else ("", "thousands", "millions", "billions")
    power = int(np.clip(np.log10(max(phases.sizes.mean(), 1)) // 3, 0, len(units) - 1))
    name = metric_name(phases.metric) if phases.metric else "instructions"
    return 1000.0**power, f"{name} ({units[power]})" if units[power] else name


def _size_axis(axes: Axes, sizes: NDArray[np.float64]) -> None:
    if _differ(sizes):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.set_ylim(0, 1.1 * sizes.max() or 1)


def _is_flat(phases: Phases, rows: slice) -> bool:
    """One phase in slices of one length. A run's last interval is cut short, which is no news."""
    sizes = phases.sizes[rows][:-1]
    code = phases.signatures[phases.among(rows)]
    return bool(np.ptp(sizes) <= 0.01 * sizes.max()) and not _varies(code, ALIKE)


def _has_close_up(phases: Phases) -> bool:
    return len(phases.sizes) > TIMELINE_BINS and not _is_flat(phases, phases.close_up)


def _timeline(figure: Figure, phases: Phases) -> None:
    count = len(phases.sizes)
    binned = count > TIMELINE_BINS
    ratios = [3, 2] if _has_close_up(phases) else [3]
    panels = figure.subplots(len(ratios), height_ratios=ratios, squeeze=False)[:, 0]
    whole = panels[0]
    scale, unit = _scale(phases)
    edges = _bin_edges(count, TIMELINE_BINS)
    widths, base = np.diff(edges), np.zeros(len(edges) - 1)
    firsts = np.searchsorted(phases.rows, edges[:-1])
    sides = phases.first + edges - 0.5
    for colour in [*(colour for colour, _ in phases.groups), OTHER]:
        part = np.add.reduceat(phases.masses * (phases.colours == colour), firsts) / widths / scale
        whole.stairs(base + part, sides, baseline=base, fill=True, color=colour, lw=0)
        base = base + part
    tops = np.full(len(phases.starts), base.max() * 1.07)
    (marks,) = whole.plot(phases.first + phases.starts, tops, "v", color="k", ms=4, label="region")
    whole.set(ylabel=f"mean {unit}\nof a slice" if binned else unit, title="The whole window")
    whole.set_ylim(0, 1.12 * base.max())
    if len(panels) > 1:
        shown, close = np.arange(count)[phases.close_up], panels[1]
        sizes = phases.sizes[shown] / scale
        colours = phases.colours[phases.among(phases.close_up)]
        close.bar(phases.first + shown, sizes, 1, color=colours, lw=0)
        close.set(ylabel=unit.replace(" (", "\n("), title="A close-up, slice by slice")
        _size_axis(close, sizes)
    panels[-1].set_xlabel("slice")
    for axes in panels:
        axes.margins(x=0.005)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    figure.legend(handles=[*_legend(phases), marks], loc="outside right center", title="phase")


def _varies(points: NDArray[np.float64], by: float = LEAST_DISTANCE) -> bool:
    return bool(cdist(points[:1], points).max() > by)


def _views(phases: Phases) -> list[tuple[NDArray[np.float64], int, int, str]]:
    """The matrices that would show more than one colour: points, first slice, slices and title."""
    count, near = len(phases.sizes), phases.signatures[phases.among(phases.close_up)]
    edges = np.searchsorted(phases.rows, _bin_edges(count, MATRIX_BINS))
    means = np.add.reduceat(phases.signatures, edges[:-1]) / np.diff(edges)[:, None]
    views = [(means, phases.first, count, "The whole window")]
    if count > TIMELINE_BINS:
        views.append((near, phases.first + phases.close_up.start, len(near), "The close-up"))
    return [view for view in views if _varies(view[0])]


def _matrix(axes: Axes, points: NDArray[np.float64], first: int, count: int, title: str) -> None:
    ends = (first - 0.5, first + count - 0.5)
    image = axes.imshow(
        cdist(points, points),
        cmap="mako",
        vmin=0,
        extent=(*ends, *ends[::-1]),
        interpolation="nearest",
    )
    axes.set(title=title, xlabel="slice", ylabel="slice")
    axes.grid(False)
    axes.locator_params(integer=True)
    axes.figure.colorbar(image, ax=axes, shrink=0.8, label="distance")


def _similarity(figure: Figure, phases: Phases) -> None:
    views = _views(phases)
    for axes, view in zip(figure.subplots(1, len(views), squeeze=False)[0], views, strict=True):
        _matrix(axes, *view)


def _cluster_map(figure: Figure, phases: Phases) -> None:
    shown = np.random.default_rng(0).permutation(len(phases.rows))[:MOST_POINTS]
    # The slice least like the first joins the sample, so that there is always an axis to find.
    farthest = np.argmax(cdist(phases.signatures[:1], phases.signatures))
    sample = phases.signatures[np.r_[shown, 0, farthest]]
    x, y = PCA(2, random_state=0).fit(sample).transform(phases.signatures).T
    scale, unit = _scale(phases)
    heights = {"code, second principal component": y} if np.ptp(y) > LEAST_DISTANCE else {}
    heights[unit] = phases.sizes[phases.rows] / scale
    panels = figure.subplots(1, len(heights), squeeze=False)[0]
    for axes, (label, height) in zip(panels, heights.items(), strict=True):
        axes.scatter(x[shown], height[shown], s=12, c=phases.colours[shown], alpha=0.5, lw=0)
        rings = axes.scatter(
            x[phases.chosen], height[phases.chosen], s=50, fc="none", ec="k", lw=0.8, label="region"
        )
        axes.set(xlabel="code, first principal component", ylabel=label)
    _size_axis(panels[-1], heights[unit])
    figure.legend(handles=[*_legend(phases), rings], loc="outside right center", title="phase")


def _error_curves(figure: Figure, tables: Mapping[str, pd.DataFrame]) -> None:
    lines = {}
    panels = figure.subplots(1, len(tables), squeeze=False)[0]
    for axes, (metric, table) in zip(panels, tables.items(), strict=True):
        for (method, label), colour in zip(METHODS.items(), COLOURS, strict=False):
            own = table[table["method"] == method].groupby("regions_asked")["error_percent"].mean()
            if len(own):
                errors = own.clip(lower=LEAST_ERROR_PERCENT)
                (lines[label],) = axes.plot(errors, "o-", color=colour, label=label)
        axes.set(xscale="log", yscale="log", xlabel="regions allowed", ylabel="mean error")
        axes.set_title(metric_name(metric), parse_math=False)
        axes.set_xticks(sorted(set(table["regions_asked"])))
        # Whole decades, since only they are labelled.
        low, high = np.log10(axes.get_ylim())
        axes.set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.yaxis.set_major_formatter("{x:g}%")
    figure.legend(handles=list(lines.values()), loc="outside right center")


def draw_figures(
    phases: Phases, alternatives: Mapping[str, list[dict[str, Any]]], folder: Path
) -> list[str]:
    """Writes NAME.png for each name returned. A figure with nothing to show is left out."""
    drawings: dict[str, tuple[tuple[float, float], Callable[[Figure], None]]] = {}
    if len(phases.sizes) >= FEWEST_SLICES and phases.sizes.any():
        if not _is_flat(phases, slice(None)):
            height = 5.2 if _has_close_up(phases) else 3.4
            drawings["timeline"] = ((11, height), lambda figure: _timeline(figure, phases))
        if _varies(phases.signatures, ALIKE):
            if views := len(_views(phases)):
                drawings["similarity"] = ((5.5 * views, 4.4), lambda f: _similarity(f, phases))
            drawings["clusters"] = ((11, 4.2), lambda figure: _cluster_map(figure, phases))
    curves = {
        metric: table
        for metric, rows in alternatives.items()
        if (table := pd.DataFrame(rows))["regions_asked"].nunique() > 1
        and table["error_percent"].max() > LEAST_ERROR_PERCENT
    }
    if curves and drawings:
        drawings["errors"] = ((11, 3.8), lambda figure: _error_curves(figure, curves))
    with sns.axes_style("whitegrid", {"grid.color": ".92", "legend.frameon": False}):
        for name, (size, draw) in drawings.items():
            figure = Figure(figsize=size, dpi=130, layout="constrained")
            draw(figure)
            figure.savefig(folder / f"{name}.png")
    return list(drawings)
