"""How `verify` and `benchmark` answer: JSON, or a few lines."""

import argparse
import json
from dataclasses import asdict

from phasepoint.companions.checks.options import add_timeout_option
from phasepoint.companions.checks.status import Result

FORMAT_VERSION = 1


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="a SYCL device; sets ONEAPI_DEVICE_SELECTOR")
    add_timeout_option(parser)
    parser.add_argument("--summary", action="store_true", help="print a few lines, not JSON")


def device_environment(device: str | None) -> dict[str, str]:
    return {"ONEAPI_DEVICE_SELECTOR": device} if device else {}


def answer(tool: str, result: Result, brief: bool) -> int:
    if brief:
        print(f"{result.status}: {result.summary}", *result.limitations, sep="\n  note: ")
    else:
        document = {"format_version": FORMAT_VERSION, "tool": tool, **asdict(result)}
        print(json.dumps(document, indent=2, allow_nan=False))
    return result.status.exit_code
