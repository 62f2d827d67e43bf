"""The page's plots, each saved as a file for the template to embed."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from phasepoint.companions.machine.hierarchy import Curve, byte_text
from phasepoint.companions.machine.report.transfer_results import Timing
from phasepoint.companions.machine.report.wording import PANELS, SWEEPS

_EDGE_COLOUR = "#c23b22"
_PAGE_INCHES = 12


def _panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    rows = -(-count // columns)
    figure = Figure(figsize=(_PAGE_INCHES, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6eaef")
        axes.tick_params(labelsize=9)
    return figure, panels


def _tick_in_bytes(axis: Axis, values: Sequence[float], most_ticks: int) -> None:
    low, high = np.ceil(np.log2(min(values))), np.floor(np.log2(max(values)))
    step = max(np.ceil((high - low + 1) / most_ticks), 1)
    axis.set_ticks(2 ** np.arange(low, high + 1, step))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda size, _: byte_text(size)))


def _draw_curve(axes: Axes, curve: Curve, most_ticks: int) -> None:
    xs, ys = zip(*(point for points in curve.series.values() for point in points), strict=True)
    for (label, points), marker in zip(curve.series.items(), cycle("os^vD+")):
        size = 2.5 if len(points) > 12 else 5
        axes.plot(*zip(*points, strict=True), marker=marker, markersize=size, lw=1, label=label)
    if curve.kind == "sharing":
        axes.xaxis.set_major_formatter(FuncFormatter(lambda size, _: byte_text(size)))
        axes.set_xticks(np.linspace(0, max(xs), 5))
    elif curve.kind != "warps":
        axes.set_xscale("log", base=2)
        _tick_in_bytes(axes.xaxis, xs, most_ticks)
    if curve.kind == "line_size":
        axes.set_yscale("log", base=2)
        _tick_in_bytes(axes.yaxis, [min(ys) / 1.5, max(ys) * 1.5], 5)
    elif curve.y_label.startswith("share"):
        axes.set_ylim(-0.05, 1.05)
    elif curve.y_label.startswith("ns"):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter("{x:g}")
    elif curve.kind == "bandwidth":
        axes.set_ylim(0)
    title = SWEEPS.get(curve.kind, curve.kind)
    for label, x in curve.edges.items():
        axes.axvline(x, color=_EDGE_COLOUR, linestyle="--", linewidth=1)
        if label == "edge":
            title += f": {byte_text(x)}"
        else:
            text, place = f"{label}: {byte_text(x)} ", axes.get_xaxis_transform()
            axes.text(x, 0.92, text, transform=place, ha="right", color=_EDGE_COLOUR)
    axes.set(xlabel=curve.x_label, ylabel=curve.y_label)
    axes.set_title(title, fontsize=11, loc="left")
    if len(curve.series) > 1:
        axes.legend(fontsize=9, frameon=False)


def plot_sweeps(path: Path, curves: Sequence[Curve], columns: int) -> Path:
    figure, panels = _panels(len(curves), columns, height=2.6 if columns > 2 else 3.6)
    for axes, curve in zip(panels, curves, strict=True):
        _draw_curve(axes, curve, most_ticks=4 if columns > 2 else 7)
    figure.savefig(path, dpi=130)
    return path


def plot_transfers(path: Path, curves: Mapping[str, Mapping[int, Timing]]) -> Path | None:
    shown = {title: names for title, names in PANELS.items() if names.keys() & curves.keys()}
    if not shown:
        return None
    figure, panels = _panels(len(shown), columns=2, height=3.2)
    for axes, (title, names) in zip(panels, shown.items(), strict=True):
        drawn: list[float] = []
        for name, label in names.items():
            if sizes := sorted(curves.get(name, {})):
                rates = [curves[name][size].bytes_per_second / 2**30 for size in sizes]
                axes.plot(sizes, rates, ".:" if name.endswith("flush") else ".-", label=label)
                drawn += sizes
        axes.set_xscale("log", base=2)
        _tick_in_bytes(axes.xaxis, drawn, 6)
        axes.set(xlabel="transfer size", ylabel="GiB/s", ylim=(0, None))
        axes.set_title(title, fontsize=11, loc="left")
        axes.legend(fontsize=9, frameon=False)
    figure.savefig(path, dpi=130)
    return path
