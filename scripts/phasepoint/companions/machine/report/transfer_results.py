"""Read the Google Benchmark JSON of `phasepoint transfers`."""

import json
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from phasepoint.support.errors import InputError

_NAME = re.compile(r"Comm_(\w+)/(\d+)/(\d+)(?:/(log2\(N\)|kernels):(\d+))?")
_NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


class Case(NamedTuple):
    """`argument` is the bytes moved if `sized`, else the kernels in a graph, or 0."""

    place: str
    name: str
    sized: bool
    argument: int


class Timing(NamedTuple):
    nanoseconds: float
    bytes_per_second: float


@dataclass(frozen=True)
class TransferResults:
    timings: dict[Case, Timing]
    failures: list[str]

    def curves(self) -> dict[str, dict[str, dict[int, Timing]]]:
        """By place, name and size."""
        curves: dict[str, dict[str, dict[int, Timing]]] = {}
        for case, timing in self.timings.items():
            if case.sized:
                curves.setdefault(case.place, {}).setdefault(case.name, {})[case.argument] = timing
        return curves


def _case(row: dict[str, Any]) -> Case:
    if not (match := _NAME.match(row["run_name"])):
        raise ValueError(f"{row['run_name']} is not a transfer benchmark")
    name, first, second, parameter, number = match.groups()
    place = f"NUMA node {first}, GPU {second}"
    if "GPUToGPU" in name or "GPUGPU" in name:
        place = f"Within GPU {first}" if first == second else f"GPU {first} to GPU {second}"
    sized = parameter == "log2(N)"
    return Case(place, name, sized, 2 ** int(number) if sized else int(number or 0))


def read_transfers(path: Path) -> TransferResults:
    """Repetitions count by their median."""
    repeats: dict[Case, list[Timing]] = defaultdict(list)
    failures = []
    try:
        for row in json.loads(path.read_bytes())["benchmarks"]:
            if row.get("error_occurred"):
                failures.append(f"{row['run_name']}: {row['error_message']}")
            elif row.get("aggregate_name", "median") == "median":
                nanoseconds = float(row["real_time"]) * _NANOSECONDS[row["time_unit"]]
                rate = float(row.get("bytes_per_second", 0))
                repeats[_case(row)].append(Timing(nanoseconds, rate))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"key or unit {error} is missing or unknown" if type(error) is KeyError else error
        raise InputError(
            f"{path}: not the whole JSON of `phasepoint transfers --benchmark_out=FILE`: {cause}"
        ) from error
    if not repeats:
        raise InputError(f"{path}: holds no finished benchmark; run `phasepoint transfers` again")
    timings = {
        case: Timing(*(statistics.median(column) for column in zip(*runs, strict=True)))
        for case, runs in repeats.items()
    }
    return TransferResults(timings, failures)
