"""XPU-Point's timer: `gpu.onkernelperf.out` for a whole run, `perf.r<id>.txt` for a region."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from phasepoint.formats.kinds import Count
from phasepoint.formats.markers import EXIT
from phasepoint.formats.statistics import Measurements
from phasepoint.support.errors import InputError

_STAMP = re.compile(r"(\d+) (GPU_Init|OnRun|OnComplete|GPU_Fini) (.+) TSC (\d+)")
_REGION_STAMP = re.compile(r"(Warmup|Simulation) end: TSC (\d+)")


def read_slices(path: Path, lines: Iterable[str]) -> pd.DataFrame:
    """Each slice's `marker` and `tsc_ticks`, and `gpu_ticks` if the launches were stamped too."""
    rows: list[tuple[Any, ...]] = []
    previous = None
    launched: dict[int, int] = {}
    for count, line in enumerate(map(str.strip, lines), 1):
        if not (stamp := _STAMP.fullmatch(line)):
            if line[:1].isdigit():
                raise InputError(f"{path}, line {count}: {line[:80]!r} is not a whole time stamp.")
            continue
        number, event, kernel, ticks = int(stamp[1]), stamp[2], stamp[3], int(stamp[4])
        if event == "OnRun":
            launched[number] = ticks
        elif event == "GPU_Init" and previous is None:
            previous = ticks
        elif event == "GPU_Init" or previous is None or number != len(rows):
            expected = "GPU_Init" if previous is None else f"the end of slice {len(rows)}"
            raise InputError(
                f"{path}, line {count}: expected {expected}, but found {event} of slice {number}. "
                "Keep one whole run in each file."
            )
        elif event == "GPU_Fini":
            rows.append((EXIT, ticks - previous, 0.0))
        else:
            rows.append((kernel, ticks - previous, ticks - launched.get(number, float("nan"))))
            previous = ticks
    if not rows or rows[-1][0] != EXIT:
        raise InputError(
            f"{path}: ends after {len(rows)} slices without a numbered GPU_Fini, so it is not a "
            "whole run timed kernel by kernel. Time it again."
        )
    table = pd.DataFrame(rows, columns=["marker", "tsc_ticks", "gpu_ticks"]).rename_axis("slice")
    return table if launched else table.drop(columns="gpu_ticks")


def _read_region(path: Path, region_id: int, lines: Iterable[str]) -> pd.DataFrame:
    stamps = {m[1]: int(m[2]) for line in lines if (m := _REGION_STAMP.fullmatch(line.strip()))}
    if len(stamps) < 2:
        raise InputError(f"{path}: lacks `Warmup end` or `Simulation end`. Time the region again.")
    # XPU-Point's region ids count from 1, and `export xpupoint` adds that 1.
    index = pd.Index([region_id - 1], name="region")
    return pd.DataFrame({"tsc_ticks": stamps["Simulation"] - stamps["Warmup"]}, index=index)


def read(path: Path, lines: Iterator[str]) -> Measurements:
    if region := re.match(r"perf\.r(\d+)\.txt", path.name):
        table = _read_region(path, int(region[1]), lines)
    else:
        table = read_slices(path, lines).drop(columns="marker")
    kinds = dict.fromkeys(table.columns, Count(positive=True))
    return Measurements(path, table.astype(float), kinds, duration="tsc_ticks")
