"""The launches that Nsight Compute's gate is to let through (native/ncu/gate.h)."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from phasepoint.formats.differences import ADVICE, Agreement, least_agreement
from phasepoint.formats.markers import call_counts, is_graph, is_launch, numbered
from phasepoint.formats.slices import host_calls
from phasepoint.support.errors import InputError

FURTHEST_ANCHOR = 64


class Gate:
    """It sees the host's calls, in which a graph is one launch."""

    def __init__(self, markers_file: Path, markers: Sequence[str], regions_file: Path) -> None:
        self._markers = markers
        self._passed, self._call_of = host_calls(markers_file, markers)
        self._counts = call_counts(self._passed)
        self._firsts = np.searchsorted(self._call_of, np.arange(len(self._passed) + 1))
        names, (numbers,) = numbered(self._passed)
        launching = np.array([is_launch(name) or is_graph(name) for name in names])[numbers]
        self._launches_up_to = np.cumsum(launching)
        agreement = least_agreement(regions_file, len(markers))[self._firsts[:-1]]
        self._anchors = np.flatnonzero(launching & (agreement >= Agreement.CALL))
        self.launches: list[int] = np.flatnonzero(launching[self._call_of]).tolist()
        """The slices that have one."""

    def _line(self, call: int) -> str:
        at = np.searchsorted(self._anchors, call, "right") - 1
        anchor = self._anchors[at] if at >= 0 else 0
        later = self._launches_up_to[call] - self._launches_up_to[anchor]
        if at < 0 or later > FURTHEST_ANCHOR:
            raise InputError(
                f"The timing runs agree on no call of any kernel shortly before slice "
                f"{self._firsts[call]}, so a later run would not find it. {ADVICE}"
            )
        return f"{call} {later} {self._counts[anchor]} {self._passed[anchor]}\n"

    def listing(self, slices: Iterable[int]) -> str:
        return "".join(map(self._line, sorted({int(self._call_of[at]) for at in slices})))

    def slices_passed(self, record: str, wanted: Sequence[int]) -> list[int]:
        """In order, from the gate's own record. A graph gives all its kernels."""
        seen = {int(call): name for call, name in map(str.split, record.splitlines())}
        for at in wanted:
            name = self._passed[call := int(self._call_of[at])]
            if call not in seen:
                raise InputError(
                    f"Nsight Compute's run never reached slice {at} (call {self._counts[call]} of "
                    f"{name}). Every run must launch the same kernels equally often. A library "
                    "opened with RTLD_DEEPBIND hides its launches, unless it is in LD_PRELOAD."
                )
            if seen[call] != name:
                raise InputError(
                    f"In place of slice {at}, {name}, Nsight Compute's run launched {seen[call]}. "
                    f"{ADVICE}"
                )
        return [at for call in seen for at in range(*self._firsts[call : call + 2])]

    def in_reported_order(self, passed: Sequence[int], kernels: Sequence[str]) -> list[int]:
        """Nsight Compute runs a graph's parallel branches in an order of its own."""
        if len(self._passed) == len(self._markers):
            return list(passed)
        waiting: dict[tuple[int, str], list[int]] = {}
        for at in reversed(passed):
            waiting.setdefault((self._call_of[at], self._markers[at]), []).append(at)
        try:
            pairs = zip(self._call_of[list(passed)], kernels, strict=True)
            return [waiting[pair].pop() for pair in pairs]
        except (KeyError, IndexError):
            raise InputError(
                f"A graph ran other kernels under Nsight Compute than in the profile. {ADVICE}"
            ) from None
