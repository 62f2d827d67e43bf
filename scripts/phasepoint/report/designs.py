"""`phasepoint report-designs`: one or several `designs.json` in; a page, a table and a plot out."""

import argparse
import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure as Canvas

from phasepoint.formats.designs import Comparison, Figure, read_comparison
from phasepoint.formats.tables import to_cell
from phasepoint.report.designs_verdict import overall_ratio, verdict
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_files
from phasepoint.support.pages import write_page

TEMPLATE = Path(__file__).parent / "templates/designs.html"
MEAN = "geometric mean"
_COLUMNS = ("estimate", "low", "high", "full")

Bars = list[tuple[str, Mapping[str, Figure]]]
"""For each workload, and then for their mean, each design's duration ÷ the baseline's."""


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("studies", type=Path, nargs="+", metavar="designs.json")
    parser.add_argument(
        "--output", type=Path, required=True, help="the page; a CSV, SVG and PDF go beside it"
    )


def _require_same_designs(studies: Sequence[Comparison]) -> None:
    def identity(study: Comparison) -> list[tuple[str, str]]:
        return [(name, design.digest) for name, design in study.designs.items()]

    for study in studies[1:]:
        if identity(study) != identity(studies[0]):
            raise InputError(
                f"{study.workload} and {studies[0].workload} were simulated with different "
                "designs. Run both with the same config."
            )


def _bars(studies: Sequence[Comparison]) -> Bars:
    groups = [(study.workload, [study]) for study in studies] + [(MEAN, list(studies))]
    return [
        (label, {name: overall_ratio(group, name) for name in studies[0].designs})
        for label, group in groups[: None if len(studies) > 1 else 1]
    ]


def _plot(bars: Bars, duration: str) -> Canvas:
    baseline, *others = names = list(bars[0][1])
    shown = others if others and len(bars) > 1 else names
    canvas = Canvas((8, 1.3 + 0.3 * len(bars) * (len(shown) + 0.5)), layout="constrained")
    axes, thickness = canvas.subplots(), 0.8 / len(shown)
    for offset, name in enumerate(shown):
        ratios = [group[name] for _, group in bars]
        places = [row - 0.4 + thickness * (offset + 0.5) for row in range(len(bars))]
        colour = "#77828f" if name == baseline else f"C{others.index(name) % 10}"
        axes.barh(places, [r.estimate for r in ratios], 0.9 * thickness, color=colour, label=name)
        for place, ratio in zip(places, ratios, strict=True):
            if ratio.low is not None and ratio.high is not None and name != baseline:
                errors = [[ratio.estimate - ratio.low], [ratio.high - ratio.estimate]]
                axes.errorbar(ratio.estimate, place, xerr=errors, color="black", capsize=4)
            axes.text(
                0.01, place, f"{ratio.estimate:.3f}", va="center", color="white", weight="bold"
            )
    axes.axvline(1, color="#566170", linestyle="--", linewidth=1)
    axes.set_yticks(range(len(bars)), [label for label, _ in bars])
    axes.invert_yaxis()
    axes.set_xlabel(f"{duration} ÷ those of {baseline}, with 95% intervals (shorter is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    canvas.legend(loc="outside upper center", ncols=min(len(shown), 5), frameon=False)
    return canvas


def _rows(studies: Sequence[Comparison], bars: Bars) -> Iterator[list[object]]:
    def cells(figure: Figure | None) -> list[object]:
        return [figure and getattr(figure, column) for column in _COLUMNS]

    yield ["workload", "design", "metric", *_COLUMNS, *(f"ratio_{c}" for c in _COLUMNS)]
    for study in studies:
        for name, design in study.designs.items():
            for metric, figure in design.metrics.items():
                ratio = design.ratios.get(metric)
                yield [study.workload, name, metric, *cells(figure), *cells(ratio)]
    for name, ratio in bars[-1][1].items() if len(studies) > 1 else ():
        yield [MEAN, name, studies[0].duration, *cells(None), *cells(ratio)]


def _amount(value: float) -> str:
    for word, size in ((" billion", 1e9), (" million", 1e6)):
        if value >= size:
            return f"{value / size:,.4g}{word}"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def run(args: argparse.Namespace) -> None:
    studies = [read_comparison(path) for path in args.studies]
    _require_same_designs(studies)
    bars, others = _bars(studies), list(studies[0].designs)[1:]
    verdicts = [verdict(studies, name) for name in others]
    files = {suffix: f"{args.output.stem}.{suffix}" for suffix in ("csv", "svg", "pdf")}
    with atomic_files(args.output.parent) as scratch:
        plots = {suffix: scratch(files[suffix]) for suffix in ("svg", "pdf")}
        with matplotlib.rc_context({"text.parse_math": False, "pdf.fonttype": 42}):
            canvas = _plot(bars, studies[0].duration)
            for path in plots.values():
                canvas.savefig(path)
        with scratch(files["csv"]).open("w", encoding="utf-8", newline="") as file:
            rows = (map(to_cell, row) for row in _rows(studies, bars))
            csv.writer(file, lineterminator="\n").writerows(rows)
        context = {"studies": studies, "bars": bars, "others": others, "verdicts": verdicts}
        helpers = {"amount": _amount, "verdict": verdict, "files": files, "plot": plots["svg"]}
        write_page(scratch(args.output.name), TEMPLATE, context | helpers)
    for sentence in verdicts:
        print(sentence)
