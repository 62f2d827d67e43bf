"""One run of Accel-Sim, on a region or on the whole trace, and what it measured."""

import re
import signal
from collections import deque
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from phasepoint.formats.kinds import Count
from phasepoint.formats.outcomes import INSTRUCTIONS, Outcome
from phasepoint.formats.reuse import DRIFT
from phasepoint.formats.statistics import Measurements
from phasepoint.simulators.accel_sim import reader
from phasepoint.simulators.accel_sim.config import Config, config_text
from phasepoint.simulators.accel_sim.history import LANES_FILE, History, read_history
from phasepoint.simulators.accel_sim.kernels_list import (
    NAME,
    Copy,
    Step,
    launch_of,
    read_list,
    traces_in,
    write_list,
)
from phasepoint.simulators.accel_sim.settings import AccelSimDesign
from phasepoint.simulators.accel_sim.units import CYCLES
from phasepoint.simulators.accel_sim.warmup import launch_price, plan_warmup, write_warmup
from phasepoint.simulators.design import Invocation, Job
from phasepoint.support.errors import InputError
from phasepoint.support.text import open_text

_LANES, _DURATION = "gpu_sim_insn", "cycles"
_L1, _L2 = "L1D_total_cache", "L2_total_cache"
_COUNTS = (
    _LANES,
    *(f"{cache}_{count}" for cache in (_L1, _L2) for count in ("accesses", "misses")),
    "total dram reads",
    "total dram writes",
)
_RATES = {
    "gpu_ipc": (_LANES, _DURATION),
    **{f"{cache}_miss_rate": (f"{cache}_misses", f"{cache}_accesses") for cache in (_L1, _L2)},
}
_CONFIG, _LOG, _STATUS = "design.config", "accel-sim.log", "status"
# It writes files where it runs. Only its log tells in which launch it failed.
_SCRIPT = f'cd "$0" && "$@" > {_LOG} 2>&1; echo $? > "$0/{_STATUS}"'
_CAUSE = re.compile(
    r"Assertion|ERROR|Error|error while|deadlock detected|terminate called|what\(\)"
)


def _runs_twice(config: Config, history: History) -> bool:
    """If the warm-up may leave something cold, a second run of the launch shows what that costs."""
    return history.partial or history.leaves_doubt(config.l2_bytes) or not config.keeps_only_l2


def _region_trace(job: Job) -> Path:
    assert job.capture and job.slice is not None
    if job.source.trace:
        return traces_in(read_list(job.source.trace))[job.slice]
    return next(job.capture.glob("kernel-*"))


def _steps(config: Config, job: Job) -> list[Step]:
    if job.capture:
        history = read_history(job.capture)
        launches = [_region_trace(job)] * (1 + _runs_twice(config, history))
        return [*write_warmup(job.folder, history, config.l2_bytes), *launches]
    if not job.source.trace:
        raise InputError(
            "only the regions were traced. To validate, trace the whole run and give that `trace`."
        )
    return read_list(job.source.trace)


def command(design: AccelSimDesign, job: Job) -> Invocation:
    config = design.config()
    write_list(job.folder, _steps(config, job))
    (job.folder / _CONFIG).write_text(config_text(config))
    words = [str(design.program()), "-config", _CONFIG, "-trace", f"./{NAME}"]
    return Invocation(["sh", "-c", _SCRIPT, str(job.folder.absolute()), *words])


def _failure(job: Job, status: int) -> InputError:
    log, place = job.folder / _LOG, "before its first launch"
    causes: list[str] = []
    last = deque[str](maxlen=5)
    with open_text(log) as lines:
        for line in filter(None, map(str.strip, lines)):
            last.append(line)
            if line.startswith("Processing kernel"):
                link = job.folder / line.rpartition("/")[2]
                number = launch_of(link.name) if job.slice is None else job.slice
                name, causes = link.readlink().name, []
                is_launch = name.startswith("kernel") and number is not None
                place = f"in launch {(number or 0) + 1} ({name})" if is_launch else "in the warm-up"
            elif _CAUSE.search(line):
                causes.append(line)
    how = f"exited with status {status}" if status else "stopped early"
    if status - 128 in signal.valid_signals():
        how = f"was killed by a signal ({signal.strsignal(status - 128)})"
    said = "".join(f"\n  {line:.300}" for line in causes[:3] or last)
    if "active.any() == false" in said:
        said += (
            "\nBuilds up to October 2024 fail so on a trace in which a lane runs on after an EXIT, "
            "as in PyTorch's reductions. Use a later build."
        )
    return InputError(f"Accel-Sim {how} {place}. Its output is in {log} and says:{said}")


def _read(job: Job) -> Measurements:
    """With a row for each launch in the job's list."""
    if status := int((job.folder / _STATUS).read_text()):
        raise _failure(job, status)
    with open_text(job.folder / _LOG) as lines:
        found = reader.read(job.folder / _LOG, lines)
    if len(found.table) != len(traces_in(read_list(job.folder))):
        raise _failure(job, 0)
    return found


def _counts(design: AccelSimDesign, found: Measurements) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table, and why any other metric that the user asked for is not in it."""
    names = [CYCLES, *_COUNTS, *design.metrics]
    usable = [name for name in dict.fromkeys(names) if isinstance(found.kinds.get(name), Count)]
    if CYCLES not in usable or _LANES not in usable:
        raise InputError(f"{found.path}: lacks {CYCLES} or {_LANES}.")
    reasons = {
        name: "the log lacks it" if name not in found.kinds else "it is not a running count"
        for name in design.metrics
        if name not in usable and name not in _RATES
    }
    return found.table[usable].fillna(0).rename(columns={CYCLES: _DURATION}), reasons


def _require_whole(job: Job, table: pd.DataFrame, lanes: Mapping[int, int]) -> None:
    for ran, (launch, traced) in zip(table[_LANES], lanes.items(), strict=True):
        if ran < (1 - DRIFT) * traced:
            raise InputError(
                f"Accel-Sim ran {ran:,.0f} of the {traced:,} instructions of threads in launch "
                f"{launch + 1}. Its output is in {job.folder / _LOG}."
            )


def outcome(design: AccelSimDesign, job: Job) -> Outcome:
    table, left_out = _counts(design, _read(job))
    warmup, doubts = 0, {}
    if job.capture:
        config, history = design.config(), read_history(job.capture)
        plan = plan_warmup(history, config.l2_bytes)
        price = launch_price(job.slices)
        warmup = sum(price + len(step) for step in plan if not isinstance(step, Copy))
        if _runs_twice(config, history):
            doubts = {str(k): abs(v) for k, v in (table.iloc[-1] - table.iloc[-2]).items()}
            table, warmup = table.iloc[:-1], warmup + job.instructions
        table = table.iloc[-1:]
        _require_whole(job, table, {job.slice or 0: history.lanes})
    else:
        _require_whole(job, table, dict(enumerate(np.load(job.source.folder / LANES_FILE))))
        own = table.assign(**{INSTRUCTIONS: job.slices.instructions})
        own.to_csv(job.folder / "slices.csv", float_format="%.0f")
    counts = {str(name): float(total) for name, total in table.sum().items()}
    rates = {k: (counts[a], counts[b]) for k, (a, b) in _RATES.items() if {a, b} <= counts.keys()}
    counts[INSTRUCTIONS] = job.instructions
    return Outcome(counts, _DURATION, warmup, rates, left_out, doubts)
