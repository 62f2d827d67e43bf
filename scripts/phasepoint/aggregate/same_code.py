"""Refuse a timing run that spent its time in code that the profile never ran."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.aggregate.counts import read_trace_blocks
from phasepoint.formats.stamps import read_processes
from phasepoint.support.errors import InputError

# Waiting and error paths differ a little from run to run.
MOST_UNPROFILED_SHARE = 0.05
FEWEST_SAMPLES = 5


def _read_samples(path: Path) -> tuple[int, list[tuple[str, list[int]]]]:
    """How many were taken, and the offsets in each module that a profile would count."""
    taken, *modules = path.read_text(encoding="utf-8", errors="replace").split("\0")[:-1]
    parts = (module.partition("/") for module in modules)
    return int(taken), [(name, list(map(int, offsets.split()))) for name, _, offsets in parts]


def _count_outside(blocks: pd.DataFrame, offsets: list[int]) -> int:
    blocks = blocks.sort_values("offset")
    reach = np.maximum.accumulate(np.append(0, blocks["offset"] + blocks["bytes"]))
    return int((reach[np.searchsorted(blocks["offset"], offsets, "right")] <= offsets).sum())


def require_profiled_code(timing: Path, profile: Path) -> None:
    if not any(timing.glob("*.samples")):
        return
    # A process without markers is no part of the profile.
    files = (timing / f"{p.token}.samples" for p in read_processes(timing) if len(p.stamps))
    samples = [_read_samples(path) for path in files if path.exists()]
    taken, traces = sum(count for count, _ in samples), list(profile.glob("*.cpu"))
    if taken < FEWEST_SAMPLES or not traces:
        return
    blocks = pd.concat(map(read_trace_blocks, traces))
    names = blocks["module"].astype("category").map(lambda path: path.rpartition("/")[2])
    outside: Counter[str] = Counter()
    for _, modules in samples:
        for name, offsets in modules:
            outside[name] += _count_outside(blocks[names == name], offsets)
    if outside.total() >= max(FEWEST_SAMPLES, MOST_UNPROFILED_SHARE * taken):
        raise InputError(
            f"{outside.total() / taken:.0%} of this run's CPU time went to code that "
            f"the profile never ran, most of it in {outside.most_common(1)[0][0]}. Valgrind "
            "presents the processor as a Haswell (AVX2), so code that is chosen by processor can "
            "differ. Set cpu_profiler to native. For exact counts, fix that choice in the "
            "workload's environment (BLIS_ARCH_TYPE, MKL_CBWR), or build for one processor."
        )
