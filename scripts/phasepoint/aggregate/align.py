"""Pair a run's slices with the profile's, as far as the two agree (docs/formats.md)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phasepoint.aggregate.start_up import (
    LEAST_SETTLED_SHARE,
    LEAST_SETTLED_SLICES,
    after_odd_slices,
)
from phasepoint.formats.differences import ADVICE, MOST_UNMATCHED, Agreement
from phasepoint.formats.markers import BEGIN, is_launch, numbered, ranks_among_equals
from phasepoint.support.errors import InputError

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

LONGEST_REPLACEMENT = 8
MOST_REPLACED = 0.5
_RARE_CALLS = 10
_IN_ORDER = 0.8
_LARGEST_MISS, _CLEAR_GAIN = 1.5, 4
"""The logarithm of a ratio of lengths counts up to this; a gain, in standard deviations."""


@dataclass(frozen=True)
class Alignment:
    """Both runs' slices fall into groups. A pair is one, and so is a replacement."""

    rows: Ints
    """For each timed slice, the first of the profile's in its group, or else a neighbour."""
    lonely: Flags
    """For each timed slice, whether the profile lacks it."""
    groups: Ints
    """For each of the profile's slices, the first in its group."""
    agreement: NDArray[np.int8]
    settled: int
    """The first of the profile's slices after a start-up that differs, or 0."""

    def share_out(self, values: Ints, markers: Ints) -> tuple[Ints, Ints]:
        """Timed slices' values as those of the profile's slices, and each one's surplus."""
        slices, missing = len(self.groups), self.agreement == Agreement.MISSING
        totals = np.bincount(self.rows, values * ~self.lonely, slices)
        own = totals[self.groups] / np.bincount(self.groups, minlength=slices)[self.groups]
        own[missing] = np.median(own[~missing])
        steady = np.arange(slices) >= self.settled
        # A tuner's trial of a kernel says little of its place in the loop.
        for known, wanting in ((~missing, missing & ~steady), (~missing & steady, missing)):
            calls = np.bincount(markers, known)
            means = np.bincount(markers, own * known) / np.maximum(calls, 1)
            own = np.where(wanting & (calls[markers] > 0), means[markers], own)
        whole = np.ceil(own).astype(np.int64)
        extra = np.bincount(self.rows, values * self.lonely, slices).astype(np.int64)
        return whole, extra - whole * missing


def by_call(profiled: Ints, timed: Ints) -> Ints:
    """For each timed slice, the profile's with the same marker and call count, or -1."""
    calls = np.bincount(profiled, minlength=timed.max(initial=0) + 1)
    ranks = ranks_among_equals(timed)
    places = ((np.cumsum(calls) - calls)[timed] + ranks).clip(max=len(profiled) - 1)
    return np.where(ranks < calls[timed], np.argsort(profiled, kind="stable")[places], -1)


def _anchors(profiled: Ints, timed: Ints, steady: Flags) -> Ints:
    """The most pairs that keep their order, of markers that both runs pass equally often."""
    from phasepoint.aggregate.walk import longest_rise

    partners = np.where(steady[timed], by_call(profiled, timed), -1)
    paired = np.flatnonzero(partners >= 0)
    # A kernel that the runs use equally often but in other places keeps its order only at times.
    kept = np.bincount(timed[paired], longest_rise(partners[paired]), len(steady))
    partners[(kept < _IN_ORDER * np.bincount(timed, minlength=len(steady)))[timed]] = -1
    paired = np.flatnonzero(partners >= 0)
    partners[paired[~longest_rise(partners[paired])]] = -1
    return partners


def _gaps(partners: Ints, slices: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Between pairs that rise: each gap's start and length in the profile, and then in the run."""
    paired = np.flatnonzero(partners >= 0)
    ours, theirs = np.r_[-1, partners[paired], slices], np.r_[-1, paired, len(partners)]
    lacking, extra = np.diff(ours) - 1, np.diff(theirs) - 1
    at = np.flatnonzero(lacking + extra)
    return ours[at] + 1, lacking[at], theirs[at] + 1, extra[at]


class Aligner:
    def __init__(self, profiled: Sequence[str], timed: Sequence[str]) -> None:
        self.names, (self.profiled, self.timed) = numbered(profiled, timed)
        self.calls = [
            np.bincount(m, minlength=len(self.names)) for m in (self.profiled, self.timed)
        ]
        self.launching = np.array([is_launch(name) for name in self.names])

    def exact(self, whole: bool) -> Ints | None:
        """The partners, if each call has one. A run that is not `whole` may lack later calls."""
        ours, theirs = self.calls
        if (theirs > ours).any() or (whole and (theirs < ours).any()):
            return None
        if np.array_equal(self.profiled, self.timed):
            return np.arange(len(self.timed))
        return by_call(self.profiled, self.timed)

    def align(self, profiled_ns: Ints | None, timed_ns: Ints) -> Alignment:
        """The arguments are each slice's length. The profile's may be unknown."""
        self.profiled_ns, self.timed_ns = profiled_ns, timed_ns
        for alignment in self._candidates():
            if self._agrees(alignment):
                return alignment
        raise self.refusal()

    def _candidates(self) -> Iterator[Alignment]:
        partners = self._in_order()
        yield from (self._grouped(partners, start) for start in self._starts(partners))
        # Racing threads keep no order. Calls of one kernel do unlike work, so only the host's pair.
        if not self.launching.any():
            partners = by_call(self.profiled, self.timed)
            yield self._described(partners, partners, np.arange(len(self.profiled)), 0)

    def _in_order(self) -> Ints:
        # Importing the compiler takes longer than matching runs that agree.
        from phasepoint.aggregate.walk import mend, walk

        ours, theirs = self.calls
        shared = (ours > 0) & (theirs > 0)
        rows, own = np.flatnonzero(shared[self.profiled]), np.flatnonzero(shared[self.timed])
        partners = np.full(len(self.timed), -1)
        if len(rows):
            profiled, timed = self.profiled[rows], self.timed[own]
            found, free = walk(profiled, timed, _anchors(profiled, timed, ours == theirs))
            # Counts may be equal by chance, and pairing such calls breaks the run into pieces.
            gaps = [len(_gaps(one, len(rows))[0]) for one in (free, found)]
            if 2 * gaps[0] < gaps[1] and np.sum(free >= 0) > np.sum(found >= 0):
                found = free
            partners[own] = np.where(found < 0, -1, rows[found])
            gaps_left = np.column_stack(_gaps(partners, len(self.profiled)))
            mend(self.profiled, self.timed, gaps_left, partners)
            self._place_longest_gap(partners)
        return partners

    def _place_longest_gap(self, partners: Ints) -> None:
        """Among repeats, markers leave open which are the extra ones. Their lengths may tell."""
        rows, lacking, own, extra = _gaps(partners, len(self.profiled))
        if self.profiled_ns is None or not len(rows):
            return
        gap = int(np.argmax(lacking + extra))
        if lacking[gap] and extra[gap]:
            return
        back = np.arange(1, rows[gap] - (rows[gap - 1] + lacking[gap - 1] if gap else 0) + 1)
        early = rows[gap] - back, own[gap] - back
        late = early[0] + lacking[gap], early[1] + extra[gap]
        reach = int(np.argmin(np.r_[self.profiled[late[0]] == self.timed[late[1]], False]))
        if not reach:
            return
        ratios = np.log(
            [self.timed_ns[j[:reach]] / self.profiled_ns[i[:reach]] for i, j in (early, late)]
        )
        misses = np.abs(ratios - np.median(ratios)).clip(max=_LARGEST_MISS)
        gains = misses[0] - misses[1]
        # A tuner's trials may be alike too, so the gap moves no further than it clearly must.
        gain = gains[: np.argmax(np.cumsum(gains)) + 1].mean()
        moved = int(np.argmax(np.cumsum(gains - gain / 2))) + 1
        if gains[:moved].sum() > _CLEAR_GAIN * gains.std() * np.sqrt(moved) and moved > _RARE_CALLS:
            partners[early[1][:moved]] = -1
            partners[late[1][:moved]] = late[0][:moved]

    def _starts(self, partners: Ints) -> Iterator[int]:
        """Where the runs may have settled, the best guess first."""
        if BEGIN in self.names and self.calls[0][begin := self.names.index(BEGIN)]:
            yield int(np.argmax(self.profiled == begin)) + 1
            return
        from phasepoint.aggregate.walk import contexts

        whole = self._grouped(partners, 0)
        slices = len(self.profiled)
        unmatched = np.bincount(whole.rows, whole.lonely, slices).astype(np.float64)
        unmatched += whole.agreement == Agreement.MISSING
        # A tuner tries more kernels after its last difference, in an order that never recurs.
        _, which, counts = np.unique(
            contexts(self.profiled), return_inverse=True, return_counts=True
        )
        trials = (counts[which] < _RARE_CALLS) & self.launching[self.profiled]
        for odd in (unmatched + trials, unmatched):
            start = after_odd_slices(odd)
            time = self.timed_ns[whole.rows >= start].sum() / self.timed_ns.sum()
            enough = max(time, 1 - start / slices) >= LEAST_SETTLED_SHARE
            if enough and slices - start >= LEAST_SETTLED_SLICES and unmatched[:start].any():
                # A few early differences, or any on the host, may as well be in the work itself.
                tuner = self.launching.any() and odd[:start].sum() >= _RARE_CALLS
                if time < 1 - MOST_UNMATCHED and not tuner:
                    yield 0
                yield start
        yield 0

    def _grouped(self, partners: Ints, settled: int) -> Alignment:
        """A short gap in both runs is one's choice of kernels in place of the other's."""
        rows, lacking, own, extra = _gaps(partners, len(self.profiled))
        # A choice may also move a launch past a few others, which leaves one gap in each run.
        alone = np.sign(lacking) - np.sign(extra)
        near = (alone[:-1] * alone[1:] < 0) & (np.diff(rows) <= LONGEST_REPLACEMENT)
        at = np.flatnonzero(near & self.launching[self.profiled[rows[:-1]]])
        at = at[ranks_among_equals(at - np.arange(len(at))) % 2 == 0] if len(at) else at
        ours, theirs = at + (alone[at] < 0), at + (alone[at] > 0)
        own[ours], extra[ours] = own[theirs], extra[theirs]
        short = (np.minimum(lacking, extra) > 0) & (
            np.maximum(lacking, extra) <= LONGEST_REPLACEMENT
        )
        short[short] = (
            self.launching[self.profiled[rows[short]]] == self.launching[self.timed[own[short]]]
        )
        rows, lacking, own, extra = rows[short], lacking[short], own[short], extra[short]
        firsts, groups, uneven = partners.copy(), np.arange(len(self.profiled)), lacking != extra
        for step in range(LONGEST_REPLACEMENT):
            firsts[(own + step)[step < extra]] = (rows + step * ~uneven)[step < extra]
            groups[(rows + step)[uneven & (step < lacking)]] = rows[uneven & (step < lacking)]
        return self._described(partners, firsts, groups, settled)

    def _described(self, partners: Ints, firsts: Ints, groups: Ints, settled: int) -> Alignment:
        slices, lonely = len(groups), firsts < 0
        agreement = np.zeros(slices, np.int8)
        agreement[firsts[~lonely]] = Agreement.POSITION
        agreement = agreement[groups]
        own = np.flatnonzero(partners >= 0)
        rows = partners[own]
        same_call = ranks_among_equals(self.profiled)[rows] == ranks_among_equals(self.timed)[own]
        agreement[rows] = Agreement.MARKER + same_call * (1 + (rows == own))
        before = np.maximum.accumulate(np.where(lonely, 0, firsts))[lonely]
        after = np.minimum.accumulate(np.where(lonely, slices - 1, firsts)[::-1])[::-1][lonely]
        # Extra turns at a loop's edge belong to the loop, and so to the window.
        calls = self.calls[0][self.profiled]
        firsts = firsts.copy()
        firsts[lonely] = np.where(calls[before] > calls[after], before, after)
        return Alignment(firsts, lonely, groups, agreement, settled)

    def _agrees(self, alignment: Alignment) -> bool:
        agreement = alignment.agreement[alignment.settled :]
        missing, kept = agreement == Agreement.MISSING, alignment.rows >= alignment.settled
        if missing.all():
            return False
        lonely = alignment.lonely & kept
        time = self.timed_ns[lonely].sum() / max(self.timed_ns[kept].sum(), 1)
        if self.profiled_ns is not None:
            time += np.average(missing, weights=self.profiled_ns[alignment.settled :])
        unmatched = max(missing.mean() + lonely.sum() / len(missing), time)
        replaced = np.mean(agreement == Agreement.POSITION)
        return bool(unmatched <= MOST_UNMATCHED and replaced <= MOST_REPLACED)

    def refusal(self) -> InputError:
        ours, theirs = self.calls
        most = int(np.argmax(np.abs(ours - theirs)))
        number, side, other, markers = min(
            (int(np.argmax(alone)), side, other, markers)
            for side, other, markers, others in (
                ("the profile", "this run", self.profiled, self.timed),
                ("this run", "the profile", self.timed, self.profiled),
            )
            if (alone := by_call(others, markers) < 0).any()
        )
        call = np.count_nonzero(markers[: number + 1] == markers[number])
        return InputError(
            f"slice {number} of {side} (call {call} of {self.names[markers[number]]}) has no "
            f"partner in {other}, and too little of the rest agrees. The profile has "
            f"{len(self.profiled):,} slices and this run {len(self.timed):,}; {self.names[most]} "
            f"differs most, with {ours[most]:,} calls against {theirs[most]:,}. Once started, runs "
            f"may differ by {MOST_UNMATCHED:.0%}. {ADVICE}"
        )
