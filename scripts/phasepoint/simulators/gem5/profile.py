"""A study's slices, from a run on gem5's atomic cores, which count in their own way."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from phasepoint.formats.reuse import LINE_BYTES, MOST_SLICES, RUNGS, Counts, Slices, folded
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors.parse import parse_vectors
from phasepoint.simulators.design import Invocation, Source
from phasepoint.simulators.gem5.markers import TOO_FEW, joined_code, marker_places
from phasepoint.simulators.gem5.places import Place, Places, write_places
from phasepoint.simulators.gem5.settings import Gem5Design
from phasepoint.simulators.gem5.tasks import invocation, read_result
from phasepoint.simulators.gem5.warmup import reuse_tables
from phasepoint.support.errors import InputError

_RUNNING_TOTALS = ("instructions", "operations", "branch_misses")
_RUNG_LINES = (128 << 10) // LINE_BYTES * 4 ** np.arange(RUNGS)
# Rough cycles of an out-of-order core for an operation, a wrong prediction, an L1 miss, and a
# miss on each rung. The rungs share the cost of memory.
_CYCLES = np.array([0.25, 15, 5, *[15] * RUNGS])


def _rows(folder: Path) -> Iterator[dict[str, Any]]:
    with (folder / "slices.jsonl").open() as file:
        yield from map(json.loads, file)


def _code_stream(path: Path, count: int) -> Stream:
    """gem5 ends a vector with the block that passes the interval, and writes none for the rest."""
    vectors = parse_vectors(path)
    counts = csr_array((vectors.counts, vectors.columns, vectors.starts))
    return Stream("cpu", counts[np.minimum(np.arange(count), len(vectors) - 1)])


def _stalls(events: Counts, slices: Slices) -> Stream:
    """Code cannot tell a slice that fits a cache from one that does not."""
    ladder = [(slices.reused * (slices.younger >= lines)).sum(axis=1) for lines in _RUNG_LINES]
    table = np.column_stack([events, np.transpose(ladder) + slices.new_lines[:, None]])
    return Stream("stalls", csr_array(table * _CYCLES))


def read_profile(source: Source) -> tuple[list[Stream], Slices, Places]:
    folder, names = source.folder, (*_RUNNING_TOTALS, "l1_misses", "new", "threads")
    table = np.array([[row[name] for name in names] for row in _rows(folder)], np.int64)
    # The run's remainder joins the last whole slice, so that no region is tiny.
    if not (count := len(table) - 1):
        short = (
            f"The program ran {table[0, 0]:,} instructions in gem5, which is less than a slice. "
            "Simulate it whole, or give a shorter --interval."
        )
        raise InputError(TOO_FEW if source.marked else short)
    table[:, :3] = np.diff(table[:, :3], axis=0, prepend=0)
    reused, younger = reuse_tables(((r["new"], r["last"]) for r in _rows(folder)), len(table))
    sums, threads = folded(table[:, :-1], count), table[:, -1]
    slices = Slices(
        source.interval,
        int(threads[-1]),
        sums[:, 0],
        sums[:, 4],
        folded(reused, count),
        younger[:count],
        "markers" if source.marked else "instructions",
    )
    ends: list[Place] = np.cumsum(slices.instructions)[:-1].tolist()
    if source.marked:
        cuts = [row["end"] for row in _rows(folder)][: count - 1]
        numbers = {tuple(place): number for number, place in marker_places(source.marked).items()}
        code, ends = joined_code(source.marked, [0, *(numbers[tuple(cut)] for cut in cuts)]), cuts
    else:
        code = [_code_stream(folder / "simpoint.bb.gz", count)]
    threads_from = int(np.argmax(threads == threads[-1])) + 1 if slices.threads > 1 else 0
    places = Places([0, *ends, None], sums[:, 1].tolist(), threads_from)
    return [*code, _stalls(sums[:, 1:4], slices)], slices, places


def profile(
    design: Gem5Design, source: Source, run: Callable[[Invocation], Path]
) -> tuple[list[Stream], Slices]:
    markers = list(marker_places(source.marked).values()) if source.marked else []
    task = {"do": "profile", "markers": markers, "interval": source.interval, "most": MOST_SLICES}
    run(invocation(design, source, source.folder, task))
    read_result(source.folder)
    streams, slices, places = read_profile(source)
    write_places(source.folder, places)
    return streams, slices
