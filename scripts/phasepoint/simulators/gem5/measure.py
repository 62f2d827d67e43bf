"""One design on one region, or on the whole run: the task, and its outcome."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from phasepoint.formats.kinds import Count
from phasepoint.formats.outcomes import INSTRUCTIONS, Outcome
from phasepoint.formats.reuse import DRIFT
from phasepoint.formats.statistics import matching_statistics
from phasepoint.simulators.design import Invocation, Job
from phasepoint.simulators.gem5 import reader
from phasepoint.simulators.gem5.capture import CHECKPOINT, start_of
from phasepoint.simulators.gem5.places import read_places
from phasepoint.simulators.gem5.settings import Gem5Design
from phasepoint.simulators.gem5.tasks import invocation, read_result, read_task
from phasepoint.simulators.gem5.warmup import DETAILED, cold_lines
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_TIME = "nanoseconds"
_TICKS_PER_NS = 1000


def command(design: Gem5Design, job: Job) -> Invocation:
    places, first = read_places(job.source.folder), job.slice or 0
    start = start_of(job.capture) if job.capture else 0
    last = len(job.slices) if job.slice is None else first + 1
    switch, (begin, *ends) = places.edges[max(0, first - 1)], places.edges[first : last + 1]
    if isinstance(begin, int):
        switch = max(0, begin - DETAILED)
    elif start < places.threads_from:
        switch = 0  # gem5 cannot change cores under a thread that it has started itself
    machine = design.machine()
    task = {
        "do": "measure",
        "script": design.script and str(Path(design.script).absolute()),
        "arguments": design.arguments if design.script else [],
        "machine": machine and machine.model_dump(),
        "checkpoint": str(job.capture.absolute() / CHECKPOINT) if job.capture and start else None,
        "statistics": design.statistics,
        "start": start,
        "switch": switch,
        "begin": begin,
        "ends": ends,
    }
    return invocation(design, job.source, job.folder, task)


def _metrics(counts: Mapping[str, float], result: Mapping[str, Any]) -> dict[str, float]:
    ticks = counts["ticks"]
    unused = tuple(f"{c}_" for c in result["caches"] if not result["counts"][-1][f"{c}_accesses"])
    return {"cycles": ticks / result["period"], _TIME: ticks / _TICKS_PER_NS} | {
        name: count
        for name, count in counts.items()
        if name != "ticks" and not name.endswith("_wait") and not name.startswith(unused)
    }


def _further_counts(design: Gem5Design, folder: Path) -> dict[str, float]:
    """A name stands for the sum of the statistics that end in it, such as those of all cores."""
    if not design.statistics:
        return {}
    with open_text(path := folder / "stats.txt") as file:
        found = reader.read(path, iter(file))
    counts = {}
    for wanted in design.statistics:
        names = matching_statistics(wanted, found.kinds)
        if odd := [name for name in names if not isinstance(found.kinds[name], Count)]:
            raise InputError(f"{odd[0]} does not add up over a run. List only counts.")
        counts[wanted] = float(found.table[names].iloc[0].sum())  # gem5 leaves out what is 0
    return counts


def _write_slices(folder: Path, result: Mapping[str, Any]) -> None:
    rows = [_metrics(counts, result) for counts in result["counts"]]
    table = np.diff([list(row.values()) for row in rows], axis=0, prepend=0)
    header = ",".join(["slice", *rows[0]])
    numbered = np.column_stack([np.arange(len(rows)), table])
    np.savetxt(folder / "slices.csv", numbered, "%.15g", ",", header=header, comments="")


def _require_same_work(job: Job, number: int, operations: float) -> None:
    """A count of instructions is reached whatever the program does, so it proves nothing."""
    profiled = read_places(job.source.folder).operations[number]
    if abs(operations - profiled) > 5 * DRIFT * profiled:
        raise InputError(
            f"it ran {operations:,.0f} operations, and {profiled:,} in the profile, so the program "
            "did other work. Give it a fixed seed, and let no clock steer it."
        )


def outcome(design: Gem5Design, job: Job) -> Outcome:
    result = read_result(job.folder)
    last, further = result["counts"][-1], _further_counts(design, job.folder)
    counts = _metrics(last, result) | further
    if job.slices.unit != INSTRUCTIONS:
        # Threads spin for longer on a slower design, which is no more work.
        counts |= {"committed_instructions": last[INSTRUCTIONS], INSTRUCTIONS: job.instructions}
    rates = {"ipc": (counts[INSTRUCTIONS], counts["cycles"])}
    if job.slice is None:
        _write_slices(job.folder, result)
        return Outcome(counts, _TIME, rates=rates)
    if job.slices.unit == INSTRUCTIONS:
        _require_same_work(job, job.slice, last["operations"])

    start, doubts, ticks, share = read_task(job.folder)["start"], {}, 0.0, 0.0
    for cache, size in result["caches"].items():
        if misses := last[f"{cache}_misses"]:
            cold = min(misses, cold_lines(job.slices, job.slice, start, size))
            doubts[f"{cache}_misses"], share = cold, max(share, cold / misses)
            # As if the core had waited in full for each.
            ticks += cold / misses * last[f"{cache}_wait"]
    doubts |= {name: share * count for name, count in further.items()}
    atomic = result["atomic_seconds"] / result["detailed_seconds"]
    detailed = result["detailed_instructions"] * counts[INSTRUCTIONS] / last[INSTRUCTIONS]
    warmup = max(0, round(detailed * (1 + atomic) - counts[INSTRUCTIONS]))
    return Outcome(counts, _TIME, warmup, rates, doubts=doubts, cold_share=ticks / last["ticks"])
