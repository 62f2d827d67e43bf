"""`phasepoint overview`: several workloads' errors and speed-ups on one page."""

import argparse
import os
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from phasepoint.report.names import METRICS, describe_machine, metric_name
from phasepoint.report.summary import FORMAT_VERSION
from phasepoint.report.verdict import UNSAMPLED_SHARE, steady
from phasepoint.support.arguments import key_and_value
from phasepoint.support.errors import InputError
from phasepoint.support.files import read_json
from phasepoint.support.pages import write_page

TEMPLATE = Path(__file__).parent / "templates" / "overview.html"
NO_SCORE = {
    "unsampled": "no sampling took place",
    "noisy": "noise swamps the error",
    "timer": "the timer swamps the times",
    "unfit_runs": "the runs are not fit to score",
}


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("summaries", type=Path, nargs="+", metavar="summary.json")
    parser.add_argument("--title", default="Workloads compared")
    parser.add_argument(
        "--published",
        type=key_and_value,
        action="append",
        default=[],
        metavar="WORKLOAD=PERCENT",
        help="another tool's error, to show beside ours",
    )
    parser.add_argument("--published-by", default="Published", help="that column's heading")
    parser.add_argument("--note", default="", help="a remark under the table")
    parser.add_argument("--output", type=Path, required=True, metavar="overview.html")


def _scores(summary: dict[str, Any]) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """By metric: the figures of those that have a score, and why the others have none."""
    scores, reasons = {}, {}
    for metric, figures in summary.get("metrics", {}).items():
        if "measured" not in figures:
            continue
        # A summary that an earlier release stored has no verdict.
        sampled = (figures["speedup"] or 0) * UNSAMPLED_SHARE > 1
        verdict = figures.get("verdict", "scored" if sampled else "unsampled")
        if verdict == "scored":
            scores[metric] = {"net_speedup": figures.get("speedup_with_warmup"), **steady(figures)}
        else:
            reasons[metric] = NO_SCORE[verdict]
    return scores, reasons


def _means(summaries: list[dict[str, Any]], metric: str) -> dict[str, Any]:
    scores = [summary["scores"][metric] for summary in summaries if metric in summary["scores"]]
    unscored = sum(metric in summary["reasons"] for summary in summaries)
    return {"workloads": len(scores), "unscored": unscored} | {
        key: statistics.fmean(values) if values and None not in values else None
        for key in ("error_percent", "speedup", "net_speedup")
        for values in [[score[key] for score in scores]]
    }


def _draw(
    summaries: list[dict[str, Any]], published: dict[str, float], by: str, path: Path
) -> None:
    rows = [
        (summary["workload"], metric_name(metric), score["error_percent"], score["speedup"])
        for summary in summaries
        for metric, score in summary["scores"].items()
    ] + [(workload, by, error, None) for workload, error in published.items()]
    table = pd.DataFrame(rows, columns=["workload", "of", "error (%)", "speed-up"])
    table["workload"] = table["workload"].str.replace("$", r"\$")
    with sns.axes_style("whitegrid"):
        figure = Figure(figsize=(11, 3.8), dpi=130, layout="constrained")
        for axes, column in zip(figure.subplots(1, 2), table.columns[2:], strict=True):
            shown = table.dropna(subset=column)
            sns.barplot(shown, x="workload", y=column, hue="of", palette="deep", ax=axes)
            axes.set_xlabel("")
            axes.tick_params(axis="x", labelrotation=20)
            axes.legend(title=None)
        figure.savefig(path)


def run(args: argparse.Namespace) -> None:
    summaries = [read_json(path, FORMAT_VERSION) for path in args.summaries]
    for path, summary in zip(args.summaries, summaries, strict=True):
        summary["scores"], summary["reasons"] = _scores(summary)
        if not summary["scores"] and not summary["reasons"]:
            raise InputError(f"{path}: has no measured error to compare.")
        summary["link"] = quote(os.path.relpath(path.with_name("report.html"), args.output.parent))
    try:
        published = {workload: float(error) for workload, error in args.published}
    except ValueError as error:
        raise InputError(f"--published: {error}") from error
    means = {
        metric: _means(summaries, metric)
        for metric in METRICS
        if any(metric in s["scores"] | s["reasons"] for s in summaries)
    }
    with TemporaryDirectory() as scratch:
        figure = None
        if sum(bool(summary["scores"]) for summary in summaries) > 1:
            figure = Path(scratch) / "overview.png"
            _draw(summaries, published, args.published_by, figure)
        context = {
            "args": args,
            "summaries": summaries,
            "means": means,
            "published": published,
            "figure": figure,
            "metric_names": METRICS,
            "machines": sorted({describe_machine(s["machine"]) for s in summaries} - {""}),
        }
        write_page(args.output, TEMPLATE, context)
