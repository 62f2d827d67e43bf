"""How much goes before a region: a replay of its past, and then instructions as they ran."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from phasepoint.formats.reuse import LINE_BYTES, Counts, Slices
from phasepoint.simulators.champsim.settings import ChampSimDesign

# Sets fill unevenly, and the levels above hold other lines.
_REACH = 2
_LEAST_LEAD, _MOST_LEAD, _LEADS_IN_RUN = 400_000, 10_000_000, 1000
CHECK_SHARE = 4
"""The check has a lead this many times shorter."""
_BRANCH_RECORDS = 80_000
"""About as many as a replay has, in a large program."""


@dataclass(frozen=True)
class Warming:
    depth: int
    """The most lines in a replay."""
    leads: tuple[int, ...]
    """Those that the designs ask for, with 0 for the default."""

    @classmethod
    def of(cls, designs: Sequence[ChampSimDesign]) -> Self:
        default = ChampSimDesign.model_fields["largest_cache"].default
        largest = max((design.largest_cache for design in designs), default=default)
        leads = {design.warmup or 0 for design in designs} or {0}
        return cls(_REACH * largest // LINE_BYTES, tuple(sorted(leads)))

    def lead(self, slices: Slices) -> int:
        """The real instructions before a region, for predictors that go by history."""
        affordable = int(slices.instructions.sum()) // _LEADS_IN_RUN
        return max(lead or min(max(affordable, _LEAST_LEAD), _MOST_LEAD) for lead in self.leads)

    def costs(self, slices: Slices) -> Counts:
        """For each slice, about all that is simulated besides it."""
        before, lead = np.cumsum(slices.instructions) - slices.instructions, self.lead(slices)
        replay = np.minimum(np.cumsum(slices.new_lines), self.depth)
        both = 2 * replay + _BRANCH_RECORDS + lead + lead // CHECK_SHARE + slices.instructions
        return np.where(before <= lead, before, both)
