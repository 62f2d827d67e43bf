"""Find markers in a program's own code: try many places twice, and keep a few that repeat."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from phasepoint.backends.native.candidates import Function, find_candidates
from phasepoint.backends.native.trials import Floats, Trial, affordable, choose_markers, read_trial
from phasepoint.formats.stamps import read_processes
from phasepoint.formats.survey import Site, sites_as_text
from phasepoint.record.recorder import Recorder
from phasepoint.support.errors import InputError

LONG_SHARE, LONG_NS = 1 / 200, 20e6
"""A slice is long if it is both."""
NEARLY_EQUAL = 0.02
"""A run that takes a few more steps than another repeats no count exactly."""
FINE_ENOUGH = 0.1


@dataclass(frozen=True)
class Work:
    """What the first run's samples showed."""

    functions: Sequence[Function]
    cpu_ns: float
    long_ns: float
    """The part of that in long slices."""
    threads: int
    shared: Collection[str]
    """The modules that several threads run."""


def in_long_slices(lengths: Floats, least: float = LONG_NS) -> float:
    return float(lengths[lengths > max(LONG_SHARE * lengths.sum(), least)].sum())


def _try(recorder: Recorder, sites: Sequence[Site]) -> tuple[Trial, Floats]:
    """The trial, and when it passed the program's own markers."""
    trying = copy.copy(recorder)
    trying.options = recorder.options | {"sites": sites_as_text(sites), "trial": "yes"}
    with TemporaryDirectory(prefix=".partial-", dir=recorder.log.parent) as traces:
        trying.record(Path(traces), profiling=False)
        own = [process.stamps["wall_ns"] for process in read_processes(Path(traces))]
        return read_trial(Path(traces)), np.concatenate([np.empty(0), *own])


def find_loops(recorder: Recorder, work: Work) -> list[Site]:
    """The error says why there are none. `recorder` has the markers that these will go with."""
    if not (sites := find_candidates(work.functions)):
        raise InputError("its time goes to system libraries, or to code that it compiles itself.")
    first, _ = _try(recorder, sites)
    cheap = affordable(first, work.cpu_ns, work.threads)
    if not (sites := [sites[number] for number in cheap]):
        raise InputError("each of its loops and functions runs too often to be counted cheaply.")
    second, own_ns = _try(recorder, sites)
    totals = [first.total(number) for number in cheap]
    best: list[Site] = []
    left = before = in_long_slices(np.diff(np.sort(np.r_[second.ns[[0, -1]], own_ns])))
    for tolerance in (0, NEARLY_EQUAL):
        repeating = {
            number: growth
            for number, growth in second.growth.items()
            if abs(second.total(number) - totals[number]) <= tolerance * totals[number]
        }
        trial = replace(second, growth=repeating)
        chosen, cuts = choose_markers(sites, trial, own_ns, work.cpu_ns, work.threads, work.shared)
        if (long := in_long_slices(np.diff(cuts))) <= left * (0.5 if best else 1):
            best, left = chosen, long
        if best and left <= FINE_ENOUGH * np.ptp(second.ns):
            break
    # Time in which the program only waits cannot be cut.
    if not best or before - left < min(before, work.long_ns / work.threads) / 2:
        raise InputError(
            "too few of its loops and functions run equally often in each run, and seldom enough "
            "to be counted cheaply. Fix its seeds, and let no clock decide what it does."
        )
    return best
