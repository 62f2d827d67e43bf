"""How far runs over the same regions may differ, which depends on what measured them."""

import numpy as np

from phasepoint.estimate.estimator import multipliers
from phasepoint.estimate.measured import Floats, Measured
from phasepoint.formats.column_kinds import is_clock_time, is_cycles
from phasepoint.formats.repeats import COUNTED, SIMULATED, TIMED, OtherDesignError, unlike_runs
from phasepoint.formats.statistics import Measurements, Rows


def _was_timed(file: Measurements) -> bool:
    """A simulator's figures may include its host's time, or their own cycles in nanoseconds."""
    table = file.table
    cycles = [table[name] for name in table.columns if is_cycles(name) and len(table) > 1]
    return file.rows is Rows.LAUNCHES or any(
        not any(np.allclose(rate := table[name] / c, rate.iloc[0], 1e-5, 0) for c in cycles)
        for name in table.columns
        if is_clock_time(name) and not name.casefold().startswith("host")
    )


def refuse_designs(measured: Measured, name: str, runs: Floats) -> None:
    """`runs` has a row for each run and a column for each region."""
    files = measured.files
    if name.startswith("host") and all(file.simulated for file in files):
        return  # how fast a simulator ran says nothing of the design
    if all(file.simulated for file in files):
        limit = SIMULATED
    elif is_clock_time(name) or any(map(_was_timed, files)):
        limit = TIMED
    else:
        limit = COUNTED
    paths = [run.parts[0].file.path for run in measured.runs]
    if fault := unlike_runs(paths, name, runs * multipliers(measured.regions), limit):
        raise OtherDesignError(
            f"{fault} To compare two designs, give one's files in --baseline. If they are runs of "
            "one design on one machine, add --repeats."
        )
