"""What a profile knows of the GPU beside its vectors: which counts are measured, and its copies."""

from typing import Any

import numpy as np

from phasepoint.formats.slices import COPY_COLUMNS, Counted
from phasepoint.report.results import Results

WAYS = {"measured": Counted.MEASURED, "inferred": Counted.INFERRED, "uncounted": Counted.NOT}


def counting(results: Results) -> dict[str, dict[str, Any]] | None:
    """For each way, the window's launches that got their vectors so."""
    if "counted" not in results.device:
        return None
    rows = results.window.rows
    counted, times = results.device["counted"][rows], results.times.get("gpu_ns")
    instructions = results.work["gpu"][rows]
    return {
        way: {
            "launches": int(np.count_nonzero(own)),
            "instructions": int(instructions[own].sum()),
            "gpu_ns": None if times is None else float(times[rows][own].sum()),
        }
        for way, value in WAYS.items()
        for own in [counted == value]
    }


def copies(results: Results) -> dict[str, Any] | None:
    """The window's copies and fills, as they were in the profiled run."""
    if COPY_COLUMNS[0] not in results.device:
        return None
    rows = results.window.rows
    count, size, ns = (int(results.device[column][rows].sum()) for column in COPY_COLUMNS)
    kernels_ns = results.times["gpu_ns"][rows].sum() if "gpu_ns" in results.times else None
    percent = float(100 * ns / (ns + kernels_ns)) if kernels_ns else None
    return {"count": count, "bytes": size, "gpu_ns": ns, "percent": percent}
