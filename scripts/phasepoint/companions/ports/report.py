"""`phasepoint port-report`: report.html and SUMMARY.md."""

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from phasepoint.companions.checks.status import Status, worst
from phasepoint.companions.ports.steps import FORMAT_VERSION, RECEIPT, STEPS
from phasepoint.support.files import read_json, write_text
from phasepoint.support.pages import write_page

TEMPLATE = Path(__file__).parent / "templates" / "ports.html"


def register_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checks", type=Path, nargs="+", help="folders of port-check")
    parser.add_argument("--page", type=Path, required=True)
    parser.add_argument("--summary", type=Path, required=True)


def _cell(text: str) -> str:
    return re.sub(r"([\\`*|<\[\]&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _devices(step: dict[str, Any]) -> str:
    devices = step["evidence"].get("devices", {})
    return "; ".join(f"{variant}: {device}" for variant, device in devices.items())


def headline(ports: Sequence[dict[str, Any]]) -> str:
    counts = Counter(step["status"] for port in ports for step in port["steps"])
    tally = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
    verdict = {
        Status.OK: "Every step holds.",
        Status.TOOLCHAIN_MISSING: "No step failed, but some could not run on this machine.",
        Status.FAIL: "A port is wrong.",
    }.get(worst(map(Status, counts)), "Some steps could not be completed.")
    return f"{verdict} Steps: {tally}."


def markdown(ports: Sequence[dict[str, Any]]) -> str:
    lines = ["# Port check", "", headline(ports)]
    for port in ports:
        lines += ["", f"## {_cell(port['name'])}", ""]
        lines += ["| step | status | summary | device |", "|---|---|---|---|"]
        for step in port["steps"]:
            summary = step["summary"].rstrip(".") + "." if step["limitations"] else step["summary"]
            said = _cell(" ".join([summary, *step["limitations"]]))
            lines.append(
                f"| {step['tool']} | {step['status']} | {said} | {_cell(_devices(step))} |"
            )
    return "\n".join(lines) + "\n"


def run(args: argparse.Namespace) -> None:
    ports = [read_json(folder / RECEIPT, FORMAT_VERSION) for folder in args.checks]
    write_text(args.summary, markdown(ports))
    for port in ports:
        port["by_step"] = {step["tool"]: step for step in port["steps"]}
    write_page(args.page, TEMPLATE, {"ports": ports, "steps": STEPS, "headline": headline(ports)})
    print(f"{headline(ports)} See {args.page}")
