"""The built-in model: caches, a branch predictor and a simple count of cycles."""

import csv
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from xopen import xopen

from phasepoint.backends.valgrind import REPLAY, Valgrind
from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.reuse import LINE_BYTES, Slices, folded, read_busiest, require_same_run
from phasepoint.simulators.base import Runnable
from phasepoint.simulators.design import Invocation, Job, Source
from phasepoint.simulators.model.settings import ModelDesign
from phasepoint.support.errors import InputError
from phasepoint.support.files import atomic_path

# In the order of native/valgrind/model.h.
_COUNTS = (
    *("instructions", "data_accesses", "branches", "branch_misses"),
    *("l1i_misses", "l1d_misses", "l2_misses", "l3_misses"),
)
_LEAST_HISTORY_LINES = 1 << 19
_TO_THE_END = 1 << 62
_FIGURES = "figures.csv"


def _history_lines(designs: Sequence[ModelDesign]) -> int:
    """Sets fill unevenly, so several times the largest cache. The L1s get an eighth of it."""
    outer = max(cache.size for d in designs for cache in (d.l2, d.l3) if cache)
    inner = max(cache.size for d in designs for cache in (d.l1i, d.l1d))
    wanted = max(4 * outer, 64 * inner) // LINE_BYTES
    return max(_LEAST_HISTORY_LINES, 1 << (wanted - 1).bit_length())


def _observing(slices: Slices, words: Sequence[str]) -> Invocation:
    options = {"interval": str(slices.interval), "observe": " ".join(words)}
    return Invocation(runs_program=True, options=options)


def _metrics(design: ModelDesign, counts: Mapping[str, float]) -> dict[str, float]:
    names = _COUNTS if design.l3 else _COUNTS[:-1]
    return {"cycles": design.cycles(counts), **{name: counts[name] for name in names}}


class Model(Runnable[ModelDesign]):
    name = "model"
    settings = ModelDesign
    backends = (Valgrind.name,)

    def largest_cache(self, design: ModelDesign) -> int:
        return max(cache.size for cache in (design.l1i, design.l1d, design.l2, design.l3) if cache)

    def capture_kind(self, designs: Sequence[ModelDesign]) -> str:
        return f"{_history_lines(designs)} lines"

    def capture(
        self,
        designs: Sequence[ModelDesign],
        source: Source,
        slices: Slices,
        wanted: Mapping[int, Path],
        run: Callable[[Invocation], Path],
    ) -> int:
        last = {number: number for number in wanted} | {len(slices) - 1: _TO_THE_END}
        regions = [f"--region={number},{last[number]}" for number in sorted(wanted)]
        folder = run(_observing(slices, [f"--depth={_history_lines(designs)}", *regions]))
        table, rows = read_busiest(folder)
        require_same_run(rows[:, 0], slices)
        for number, path in wanted.items():
            if not (raw := table.with_suffix(f".{number}.region")).exists():
                raise InputError(
                    f"The program ended before slice {number}, which it reached when it was "
                    "profiled. Give it a fixed seed and a fixed amount of work."
                )
            with (
                atomic_path(path) as scratch,
                raw.open("rb") as plain,
                xopen(scratch, "wb", compresslevel=1, threads=0, format="gz") as packed,
            ):
                shutil.copyfileobj(plain, packed)
            raw.unlink()
        return int(rows[:, 0].sum())

    def command(self, design: ModelDesign, job: Job) -> Invocation:
        if job.slice is None:
            return _observing(job.slices, [f"--model={','.join(design.numbers())}"])
        script = 'set -o pipefail; gzip -dc <"$1" | "${@:3}" >"$2"'
        files = job.capture, job.folder / _FIGURES, job.backends[Valgrind.name] / REPLAY
        return Invocation(["bash", "-c", script, REPLAY, *map(str, files), *design.numbers()])

    def outcome(self, design: ModelDesign, job: Job) -> Outcome:
        if job.slice is None:
            return self._whole_run(design, job)
        with (job.folder / _FIGURES).open() as file:
            rows = [{name: int(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
        counts, from_other_start = (_metrics(design, row) for row in rows)
        doubts = {name: abs(count - from_other_start[name]) for name, count in counts.items()}
        return Outcome(counts, "cycles", rows[0]["lines_replayed"], doubts=doubts)

    def _whole_run(self, design: ModelDesign, job: Job) -> Outcome:
        rows = folded(read_busiest(job.folder)[1], len(job.slices))
        require_same_run(rows[:, 0], job.slices)
        columns = _metrics(design, dict(zip(_COUNTS, rows.T, strict=True)))
        table = np.column_stack([np.arange(len(rows)), *columns.values()])
        header = ",".join(["slice", *columns])
        np.savetxt(job.folder / "slices.csv", table, "%.15g", ",", header=header, comments="")
        return Outcome({name: float(np.sum(c)) for name, c in columns.items()}, "cycles")
