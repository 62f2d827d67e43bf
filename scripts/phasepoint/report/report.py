"""`phasepoint report`: one self-contained page, `summary.json` and the figures as files."""

import argparse
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from phasepoint.formats.origin import read_origin
from phasepoint.formats.regions import Region
from phasepoint.host.conditions import describe
from phasepoint.report import names
from phasepoint.report.doubts import recorded_conditions
from phasepoint.report.figures import draw_figures
from phasepoint.report.headline import NOTABLE_STALL_PERCENT, coverage, has_stalls, headlines
from phasepoint.report.hot_code import HotCode
from phasepoint.report.launches import report_on_trace
from phasepoint.report.phases import OTHER, Phases, phase_name
from phasepoint.report.places import Places
from phasepoint.report.results import Results, add_result_arguments, read_results
from phasepoint.report.summary import FORMAT_VERSION, summarise, timer_overheads
from phasepoint.report.verdict import steady
from phasepoint.support.files import atomic_directory, write_json
from phasepoint.support.pages import write_page

TEMPLATE = Path(__file__).parent / "templates" / "report.html"
MOST_PHASES = 4


def register_parser(parser: argparse.ArgumentParser) -> None:
    add_result_arguments(parser)
    parser.add_argument(
        "--launches",
        type=Path,
        metavar="TRACE",
        help="in place of --vectors, as given to `select`; --measurements are then other traces",
    )
    parser.add_argument("--name", help="the page's title (default: the first vectors file)")
    parser.add_argument("--description", default="", help="a line under the title")
    parser.add_argument("--repeat", default="", help="the command that makes these results")
    parser.add_argument("--summary", type=Path, metavar="summary.json")
    parser.add_argument("--figures", type=Path, help="a folder (default: beside the page)")
    parser.add_argument("--output", type=Path, required=True, metavar="report.html")


def _region_rows(
    results: Results, regions: list[Region], phases: Phases, code: list[HotCode], places: Places
) -> list[dict[str, Any]]:
    times = results.steady_times.get(regions[0].metric or "wall_ns")
    rows = []
    for region in sorted(regions, key=lambda region: -region.weight):
        colours = phases.colours_in(region)[:MOST_PHASES]
        rows.append(
            {
                "region": region,
                "phases": {c: "" if c == OTHER else phase_name(c) for c in colours},
                "time": None if times is None else times[region.rows].sum(),
                "end": places.of_marker(region.end_marker or ""),
                "hottest": [f for stream in code for f in stream.hottest(region.rows, 2, 0.1)],
            }
        )
    return rows


def _method_rows(score: dict[str, Any]) -> list[dict[str, Any]]:
    """Each method's mean over its seeds, at the size nearest to that of the page's selection."""
    table = pd.DataFrame(score["alternatives"])
    enough = table["regions_asked"][table["regions_asked"] >= score["regions"]]
    at_size = table[
        table["regions_asked"] == (enough.min() if len(enough) else table["regions_asked"].max())
    ]
    figures = ["regions", "error_percent", "transfer_error_percent", "speedup", "net_speedup"]
    at_size = at_size.reindex(columns=["method", *figures])
    return [
        {"label": label, "seeds": len(own), **own[figures].astype(float).mean().dropna()}
        for method, label in names.METHODS.items()
        if len(own := at_size[at_size["method"] == method])
    ]


def _command(results: Results) -> str | None:
    if not (workload := results.workload):
        return None
    variables = [f"{key}={shlex.quote(value)}" for key, value in workload.environment.items()]
    return " ".join([*variables, shlex.join([*workload.launcher, *workload.command])])


def run(args: argparse.Namespace) -> None:
    if args.launches:
        return report_on_trace(args)
    results = read_results(args)
    summary = summarise(args.name or args.vectors[0].name, results)
    scores = {
        metric: steady(figures)
        for metric, figures in summary["metrics"].items()
        if figures.get("verdict") == "scored"
    }
    compared = {metric: score for metric, score in scores.items() if score.get("alternatives")}
    phases = Phases(results)
    blocks = results.blocks
    modules = [] if blocks is None else blocks["module"][blocks["stream"] == "cpu"].unique()
    places = Places(modules, read_origin(args.profile) if args.profile else None)
    code = [] if blocks is None else [HotCode(stream, blocks, places) for stream in results.streams]
    folder = args.figures or args.output.with_name(f"{args.output.stem}-figures")
    with atomic_directory(folder, "timeline.png") as scratch:
        figures = draw_figures(phases, {m: s["alternatives"] for m, s in compared.items()}, scratch)
    conditions = recorded_conditions(results)
    if args.summary:
        write_json(args.summary, FORMAT_VERSION, summary)
    context = {
        "summary": summary,
        "results": results,
        "names": names,
        "headlines": headlines(summary),
        "coverage": coverage(summary),
        "scores": scores,
        "overheads": timer_overheads(results.timings),
        "has_stalls": has_stalls,
        "notable_stalls": NOTABLE_STALL_PERCENT,
        "description": args.description,
        "repeat": args.repeat,
        "command": _command(results),
        "figures": {name: folder / f"{name}.png" for name in figures},
        "selections": [_region_rows(results, s, phases, code, places) for s in results.selections],
        "hottest": [stream.hottest(results.window.rows, 8, 0.001) for stream in code],
        "methods": {metric: _method_rows(score) for metric, score in compared.items()},
        "conditions": describe(conditions) if conditions else [],
    }
    write_page(args.output, TEMPLATE, context)
