"""Short traces of branches alone, which teach a predictor what it learnt before a region's lead."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from phasepoint.simulators.champsim.records import INSTRUCTION_POINTER, RECORD, Records
from phasepoint.support.jit import njit

Rows = NDArray[np.int64]
ADDRESS, REGISTERS, TARGET, TAKEN = range(4)
"""The columns of a table of branches. REGISTERS is a record's second word."""
MOST_KEPT = 2_000_000
_MOST_REPLAYED = 50_000
_HISTORY, _CONTEXTS, _LESSONS = 16, 1 << 20, 2
_DIRECTIONS = np.array([[1, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 0], [-1, 1, 1, 1]])
"""What brings a counter of two bits from any state to each of its four; -1 is nothing."""


@njit(cache=True, nogil=True)
def direction(flags: int) -> int:
    """From a record's second word: 1 for a taken branch, 0 for another, and -1 for no branch."""
    if (flags >> 16 & 255) != INSTRUCTION_POINTER and (flags >> 24 & 255) != INSTRUCTION_POINTER:
        return -1
    # Pin's tracer marks neither a call nor a return as a branch.
    return flags >> 8 & 1 | ~flags & 1


class Recent:
    """The latest branches of a run."""

    def __init__(self) -> None:
        self.parts: deque[Rows] = deque()
        self._count = 0

    def add(self, branches: Rows) -> None:
        self.parts.append(branches)
        self._count += len(branches)
        while self._count - len(self.parts[0]) >= MOST_KEPT:
            self._count -= len(self.parts.popleft())


def as_records(branches: Rows) -> Records:
    """ChampSim takes a branch's target from the next record."""
    taken = branches[:, TAKEN] == 1
    pairs = np.zeros((len(branches), 2, 8), np.int64)
    pairs[:, :, 0] = branches[:, [ADDRESS, TARGET]]
    pairs[:, 0, 1] = branches[:, REGISTERS] & ~0xFFFF | taken << 8 | 1
    return np.asarray(pairs[np.column_stack([np.ones_like(taken), taken])].view(RECORD)[:, 0])


def setting(sites: Rows) -> Rows:
    """What gives each its target and its counter, which is in place of TAKEN."""
    branches = sites.repeat(_DIRECTIONS.shape[1], axis=0)
    branches[:, TAKEN] = _DIRECTIONS[sites[:, TAKEN]].ravel()
    return np.asarray(
        branches[(branches[:, TAKEN] == 0) | (branches[:, [TAKEN, TARGET]] > 0).all(axis=1)]
    )


@njit(cache=True, nogil=True)
def _lessons(branches: Rows, lead: int, region: int) -> Rows:
    """Among the branches before `lead`: the latest of each context that the region meets, unless
    the lead has enough of it, each with the branches that make up its history."""
    contexts, history = np.empty(len(branches), np.int64), 0
    for index in range(len(branches)):
        key = branches[index, ADDRESS] << _HISTORY ^ history
        contexts[index] = (key * 0x2545F4914F6CDD1D >> 30) % _CONTEXTS
        history = (history << 1 | branches[index, TAKEN]) % (1 << _HISTORY)
    needed = np.zeros(_CONTEXTS, np.int64)
    for index in range(region, len(branches)):
        needed[contexts[index]] = _LESSONS
    chosen, count, left = np.empty(_MOST_REPLAYED, np.int64), 0, 0
    for index in range(region - 1, -1, -1):
        needed[contexts[index]] -= 1
        if index < lead and needed[contexts[index]] >= 0:
            left = _HISTORY + 1
        if left and count < _MOST_REPLAYED:
            chosen[count] = index
            count, left = count + 1, left - 1
    return chosen[:count][::-1]


def unsettled(sites: Rows, lead: Rows) -> Rows:
    """Those that alternate in the lead. Their counters never forget where they began."""
    own = lead[np.argsort(lead[:, ADDRESS], kind="stable")][:, [ADDRESS, TAKEN]]
    same = (own[1:] == own[:-1]).all(axis=1)
    alternating = np.setdiff1d(own[:, 0], own[2:][same[1:] & same[:-1], 0])
    return np.asarray(sites[np.isin(sites[:, ADDRESS], alternating)])


def rehearsal(sites: Rows, past: Rows, lead: Rows, region: Rows) -> Rows:
    """First each site alone, and then the rare paths that the region takes, as they last ran."""
    lessons = past[_lessons(np.concatenate([past, lead, region]), len(past), len(past) + len(lead))]
    upset = unsettled(sites[np.isin(sites[:, ADDRESS], lessons[:, ADDRESS])], lead)
    return np.concatenate([setting(sites), lessons, setting(upset)])
