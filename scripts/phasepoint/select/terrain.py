"""How the slices of a study may be expected to differ, before any is simulated."""

from collections.abc import Sequence

import numpy as np

from phasepoint.formats.streams import Stream
from phasepoint.select.partition import Floats, Integers
from phasepoint.select.projection import project

EVENTS = "stalls"
"""The stream whose columns count events, in rough cycles. Any other stream is code."""
PLACES = "places"
"""In place of the code, the stream of its `code_places`."""
DIMENSIONS = 64
SHORTEST = 10_000
"""In a shorter region, a simulator's start and stop would be much of what it measures."""
LEVEL, SCATTER = 1000.0, 0.01
"""The variance of a price over the whole run, and in one slice, beside that from place to place."""
CODE, MIX, WHEN, LENGTH = 0.4, 1.5, 0.5, 0.3
"""How far each difference sets slices apart. Code counts 1 where it is all that is known."""
RARE = 0.8
"""A rare kind of event may be all of some metric, so it counts for more than its cycles."""
_AT_ONCE = 64


def _dense(streams: Sequence[Stream], name: str) -> Floats | None:
    found = (stream.counts.toarray() for stream in streams if stream.name == name)
    return next((counts.astype(np.float64) for counts in found), None)


def code_places(streams: Sequence[Stream]) -> Floats:
    if (places := _dense(streams, PLACES)) is not None:
        return places
    return project([stream for stream in streams if stream.name != EVENTS], DIMENSIONS, seed=0)


def event_counts(streams: Sequence[Stream]) -> Floats | None:
    return _dense(streams, EVENTS)


class Terrain:
    """A covariance of the slices' measurements. Each array has a row for each slice."""

    def __init__(self, instructions: Floats, code: Floats, events: Floats | None, unit: str):
        ran = instructions > 0
        self.work: Floats = instructions / instructions.sum()
        self.eligible = ran
        parts = self.work[:, None]
        places = [code, np.linspace(0, WHEN, len(code))[:, None]]
        if events is not None and events.any():
            parts = events[:, events.any(axis=0)] * ran[:, None] / events.sum()
            shares = parts.sum(axis=0)
            parts = parts * np.hypot(1, RARE * np.sqrt(shares) / shares)
            places[0] = CODE * code
            places.append(MIX * np.sqrt(parts / np.maximum(parts.sum(axis=1), 1e-300)[:, None]))
        self.expected = self.work
        if unit == "launches":
            # A launch takes time however little it does.
            each = ran / ran.sum()
            parts, self.expected = np.column_stack([parts, each]), (self.work + each) / 2
        else:
            self.eligible = instructions >= min(SHORTEST, instructions[ran].mean() / 10)
        if unit != "instructions":
            places.append(LENGTH * np.log1p(instructions)[:, None])
        self._parts = parts
        self._places = np.hstack(places)
        self._places -= self._places.mean(axis=0)
        self._squares = (self._places**2).sum(axis=1)
        self.sizes: Floats = np.linalg.norm(parts, axis=1)

    def _likeness(self, some: Integers, others: Integers) -> Floats:
        squares = self._places[some] @ (-2 * self._places[others].T)
        squares += self._squares[some, None] + self._squares[others]
        # A distance to the power 1.5 lies between a rough surface's kernel and a smooth one's.
        distances = np.sqrt(squares.clip(0))
        return np.asarray(np.exp(-distances * np.sqrt(distances)))

    def variances(self, slices: Integers) -> Floats:
        return (1 + LEVEL + SCATTER) * self.sizes[slices] ** 2

    def covariances(self, some: Integers, others: Integers) -> Floats:
        factors = self._likeness(some, others) + LEVEL + SCATTER * (some[:, None] == others)
        return np.asarray(factors * (self._parts[some] @ self._parts[others].T))

    def with_run(self, slices: Integers) -> Floats:
        """Each one's covariance with the run's total."""
        every = np.arange(len(self.sizes))
        totals = LEVEL * self._parts.sum(axis=0) + sum(
            self._likeness(slices, block) @ self._parts[block]
            for block in np.split(every, every[_AT_ONCE::_AT_ONCE])
        )
        own = SCATTER * self.sizes[slices] ** 2
        return np.asarray((totals * self._parts[slices]).sum(axis=1) + own)
