"""`phasepoint machine-report`: one self-contained page, and the summary for other reports."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from phasepoint.companions.machine.hierarchy import (
    Hierarchy,
    Level,
    byte_text,
    finding_text,
    read_hierarchy,
)
from phasepoint.companions.machine.report import wording
from phasepoint.companions.machine.report.figures import plot_sweeps, plot_transfers
from phasepoint.companions.machine.report.summary import rate_text, summary_rows, warnings
from phasepoint.companions.machine.report.transfer_results import TransferResults, read_transfers
from phasepoint.formats.machine_summary import write_machine_summary
from phasepoint.host.conditions import read_settings
from phasepoint.support.errors import InputError
from phasepoint.support.pages import write_page

TEMPLATE = Path(__file__).parent / "templates" / "machine.html"
# The GPU's levels that lie further from a core than the SM's own.
_GPU_TIERS = {"constant.l1.5": 1, "l2": 2, "main": 3}


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--topology",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a gpu-topology.json or cpu-topology.json (repeatable)",
    )
    parser.add_argument("--transfers", type=Path, help="the JSON of `phasepoint transfers`")
    parser.add_argument("--host", type=Path, help="the JSON of `phasepoint steady --record`")
    parser.add_argument("--summary", type=Path, help="also write the main figures here, as JSON")
    parser.add_argument("--output", type=Path, required=True, help="the page")


def _tiers(hierarchy: Hierarchy) -> list[list[list[Level]]]:
    """Rows of boxes, nearest the cores first. Levels found to be one cache share a box."""
    tiers: dict[int, list[list[Level]]] = {}
    for position, level in enumerate(hierarchy.levels):
        tier = _GPU_TIERS.get(level.key, 0) if hierarchy.device == "gpu" else position
        boxes = tiers.setdefault(tier, [])
        if box := next((box for box in boxes if level.shared_with.get(box[0].key)), None):
            box.append(level)
        else:
            boxes.append([level])
    return [tiers[tier] for tier in sorted(tiers)]


def _hierarchy_section(hierarchy: Hierarchy, folder: Path) -> dict[str, Any]:
    folder.mkdir()
    plots: list[tuple[str, Path]] = []
    for key, title in [("", ""), *((level.key, level.title) for level in hierarchy.levels)]:
        curves = [curve for curve in hierarchy.curves if curve.level == key]
        if hierarchy.device == "cpu":
            curves = [] if key else hierarchy.curves
        if curves:
            columns = 2 if not key else 4 if len(curves) <= 4 else 3
            plots.append((title, plot_sweeps(folder / f"{len(plots)}.png", curves, columns)))
    found = {name for level in hierarchy.levels for name in level.findings}
    return {
        "hierarchy": hierarchy,
        "tiers": _tiers(hierarchy),
        "columns": {name: title for name, title in wording.FINDINGS.items() if name in found},
        "plots": plots,
    }


def _transfer_sections(transfers: TransferResults, folder: Path) -> list[dict[str, Any]]:
    sections = []
    for number, place in enumerate(dict.fromkeys(case.place for case in transfers.timings)):
        curves = transfers.curves().get(place, {})
        rows = [
            (
                f"{panel}: {label}",
                min(timings.items()),
                max(t.bytes_per_second for t in timings.values()),
            )
            for panel, names in wording.PANELS.items()
            for name, label in names.items()
            if (timings := curves.get(name))
        ]
        overheads = [
            (wording.OVERHEADS.get(case.name, case.name).format(case.argument), timing.nanoseconds)
            for case, timing in transfers.timings.items()
            if case.place == place and not case.sized
        ]
        plot = plot_transfers(folder / f"transfers-{number}.png", curves)
        sections.append({"place": place, "plot": plot, "rows": rows, "overheads": overheads})
    return sections


def run(args: argparse.Namespace) -> None:
    if not args.topology and not args.transfers:
        raise InputError("There is nothing to report: give --topology, --transfers or both.")
    hierarchies = sorted(map(read_hierarchy, args.topology), key=lambda h: h.device != "gpu")
    transfers = read_transfers(args.transfers) if args.transfers else None
    host = read_settings(args.host) if args.host else None
    rows = summary_rows(hierarchies, transfers)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        context = {
            "summary": rows,
            "warnings": list(warnings(hierarchies, transfers, host)),
            "sections": [_hierarchy_section(h, folder / str(i)) for i, h in enumerate(hierarchies)],
            "transfers": _transfer_sections(transfers, folder) if transfers else [],
            "host": host,
            "byte_text": byte_text,
            "finding_text": finding_text,
            "rate_text": rate_text,
        }
        write_page(args.output, TEMPLATE, context)
    if args.summary:
        write_machine_summary(args.summary, rows)
