"""A study's slices, one for each launch: from the traces, or from our own profile of the GPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from phasepoint.formats.markers import is_graph, is_launch, read_markers
from phasepoint.formats.reuse import CLASSES, MOST_SLICES, Counts, Slices
from phasepoint.formats.slices import columns_beside
from phasepoint.formats.streams import Stream, read_npz
from phasepoint.simulators.accel_sim.caches import LADDER_BYTES, Ladder
from phasepoint.simulators.accel_sim.history import LANES_FILE
from phasepoint.simulators.accel_sim.kernels_list import NO_GRAPHS, read_list, traces_in
from phasepoint.simulators.accel_sim.scan import Launch, scan
from phasepoint.support.errors import InputError

# Rough costs on any GPU. A launch has a fixed one, and lasts at least as long as its longest warp,
# which waits for its instructions and its loads. Many units share all other instructions, the
# sectors written and read, and the misses.
_CYCLES = np.array([5000, 5, 200, 0.01, 0.03, 0.03, *[0.01] * (len(LADDER_BYTES) + 1)])
_LEAST_SHARE = 0.001


def _slices(instructions: Counts, new_lines: Counts) -> Slices:
    """Warm-up comes from each capture, so the ages of lines are left out."""
    none = np.zeros((len(instructions), CLASSES), np.int64)
    return Slices(1, 1, instructions, new_lines, none, none, "launches")


def _code(launches: Sequence[Launch]) -> Stream:
    columns: dict[tuple[str, int], int] = {}
    indices = [
        columns.setdefault((launch.header.kernel, piece), len(columns))
        for launch in launches
        for piece in launch.pieces.tolist()
    ]
    starts = np.cumsum([0, *(len(launch.pieces) for launch in launches)])
    counts = np.concatenate([launch.counts for launch in launches]).astype(np.uint64)
    return Stream("gpu", csr_array((counts, indices, starts)).sorted_indices())


def from_traces(trace: Path, folder: Path) -> tuple[list[Stream], Slices]:
    traces = traces_in(read_list(trace))
    if len(traces) > MOST_SLICES:
        raise InputError(f"{trace}: has {len(traces):,} launches. A study takes {MOST_SLICES:,}.")
    ladder, launches, memory = Ladder(), [], []
    for path in traces:
        launches.append(scan(path, ladder.use))
        memory.append(ladder.take_counts())
    np.save(folder / LANES_FILE, [launch.lanes for launch in launches])
    instructions = np.array([launch.counts.sum() for launch in launches])
    warps = [(1, launch.longest_warp, launch.most_loads) for launch in launches]
    counts = np.column_stack([warps, instructions, memory])
    cycles = counts[:, :-1] * _CYCLES
    # Misses may cost little time and still be what a study is about.
    cycles *= np.maximum(_LEAST_SHARE * cycles.sum() / cycles.sum(axis=0).clip(_CYCLES), 1)
    events = Stream("stalls", csr_array(cycles))
    return [_code(launches), events], _slices(instructions, counts[:, -1])


def launched_kernels(marked: Path) -> dict[int, str]:
    """The kernels' names in order, by the slices of the profile that end at their launches."""
    markers = read_markers(marked / "markers.txt")
    opened = columns_beside(marked / "markers.txt", len(markers), "graph")
    if opened or any(map(is_graph, markers)):
        raise InputError(f"The program launches a CUDA graph. {NO_GRAPHS}")
    return {number: marker for number, marker in enumerate(markers) if is_launch(marker)}


def from_markers(marked: Path) -> tuple[list[Stream], Slices]:
    rows = list(launched_kernels(marked))
    streams = [stream for stream in read_npz(marked / "vectors.npz") if stream.name == "gpu"]
    if not rows or not streams:
        raise InputError(
            "Accel-Sim needs a profile of the GPU, cut at kernel launches, and this program's is "
            "not one. Check its `markers` and `profilers`."
        )
    code = Stream("gpu", streams[0].counts[rows])
    if len(lost := np.flatnonzero(code.instructions() == 0)):
        raise InputError(
            f"The profile has no instructions for {len(lost):,} launches, the first being launch "
            f"{lost[0] + 1}, so an estimate would leave them out. Profile the whole run."
        )
    instructions = code.instructions().astype(np.int64)
    return [code], _slices(instructions, 0 * instructions)
