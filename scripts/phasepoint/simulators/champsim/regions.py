"""Cutting regions from a trace. Each gets a folder, with traces that ChampSim takes as they are.

`region` is warmed as well as we can afford. `check` is the same region from a colder start: a
shorter lead, hardly any branches replayed, and none of the lines that are older than the replay.
Their difference shows how much the start still matters.
"""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from io import BufferedIOBase
from itertools import count
from pathlib import Path

import numpy as np

from phasepoint.formats.reuse import Slices
from phasepoint.simulators.champsim.branches import (
    MOST_KEPT,
    Rows,
    as_records,
    rehearsal,
    setting,
    unsettled,
)
from phasepoint.simulators.champsim.captured import CHECK, LENGTHS, REGION, trace_file
from phasepoint.simulators.champsim.history import History, Moment
from phasepoint.simulators.champsim.records import (
    INSTRUCTION_POINTER,
    RECORD,
    STACK_POINTER,
    Records,
    cut_at,
    new_trace,
    read_trace,
)
from phasepoint.simulators.champsim.warming import CHECK_SHARE, Warming
from phasepoint.support.errors import InputError
from phasepoint.support.files import write_json

# More than any core has in flight. ChampSim would start the trace again if it fetched past the end.
_IN_FLIGHT = 4096
_RAW = "window.gz"


def _read_registers(records: Records, unread: list[int]) -> None:
    """Adds them to records with room, and takes them off the list.

    Each register that a run has ever used holds one of ChampSim's physical ones. Its warm-up
    ignores registers, so a region would have more of those free than it has in the whole run.
    """
    plain = ~np.isin(records["written"], (STACK_POINTER, INSTRUCTION_POINTER)).any(axis=1)
    room = np.flatnonzero(plain & (records["read"][:, -1] == 0))[: len(unread)]
    records["read"][room, -1] = unread[: len(room)]
    del unread[: len(room)]


@dataclass
class _Cut:
    folder: Path
    first: int
    stop: int
    starts: dict[str, int]
    """Where each trace's lead begins."""
    moments: dict[str, Moment] = field(default_factory=dict)
    registers: list[int] = field(default_factory=list)
    branches: tuple[list[Rows], list[Rows]] = field(default_factory=lambda: ([], []))
    """Of the lead and of the region."""
    window: BufferedIOBase | None = None

    @property
    def settled(self) -> int:
        """From here on, no instruction was fetched during the warm-up."""
        return self.first + _IN_FLIGHT // 2

    @property
    def end(self) -> int:
        return self.stop + _IN_FLIGHT

    def add(self, start: int, piece: Records, history: History, depth: int) -> None:
        for name, place in self.starts.items():
            if start == place:
                self.moments[name] = history.moment(depth)
        if start == self.settled:
            self.registers = history.registers()
        if self.registers:
            _read_registers(piece := piece.copy(), self.registers)
        if not self.window:
            self.folder.mkdir(parents=True)
            self.window = new_trace(self.folder / _RAW)
        self.window.write(piece.view(np.uint8).data)

    def add_branches(self, start: int, branches: Rows) -> None:
        if start < self.first + 4 * MOST_KEPT:
            self.branches[start >= self.first].append(branches)

    def _replay(self, name: str, history: History) -> Records:
        moment = self.moments[name]
        if not moment.time:
            return moment.replay
        past, lead, own = (np.concatenate(rows) for rows in (moment.branches, *self.branches))
        if name == REGION:
            branches, lines = rehearsal(moment.sites, past, lead, own), moment.replay
        else:
            branches, lines = setting(unsettled(moment.sites, lead)), moment.clean_replay()
        older = history.older(moment, whole_pages=name == CHECK)
        return np.concatenate([as_records(branches), older, lines])

    def finish(self, history: History) -> None:
        assert self.window
        self.window.close()
        if history.time > self.first:
            lengths = {name: self._write(name, history) for name in self.starts}
            measured = min(self.stop, history.time) - self.first
            write_json(self.folder / LENGTHS, 1, {"warmups": lengths, "instructions": measured})
        (self.folder / _RAW).unlink()

    def _write(self, name: str, history: History) -> int:
        moment, replay = self.moments[name], self._replay(name, history)
        skipped = moment.time - self.starts[REGION]
        with new_trace(trace_file(self.folder, name)) as file:
            file.write(replay.view(np.uint8).data)
            for start, piece in cut_at(read_trace(self.folder / _RAW), iter([skipped])):
                if start >= skipped:
                    file.write(piece.view(np.uint8).data)
            idle = np.zeros(self.end - history.time, RECORD)
            idle["address"] = piece["address"][-1]
            file.write(idle.view(np.uint8).data)
        return len(replay) + self.first - moment.time


def _plan(folder: Path, slices: Slices, number: int, lead: int) -> _Cut:
    first = number * slices.interval
    starts = {REGION: first - lead, CHECK: first - lead // CHECK_SHARE}
    stop = first + int(slices.instructions[number])
    return _Cut(folder / str(number), first, stop, starts if first > lead else {REGION: 0})


class Cutter:
    """Each trace that it is given gets a folder in `scratch`, as any process may be the busiest."""

    def __init__(
        self, scratch: Path, slices: Slices, wanted: Mapping[int, Path], warming: Warming
    ) -> None:
        self._scratch, self._slices, self._wanted, self._warming = scratch, slices, wanted, warming
        self._numbers = count()

    def cut(self, blocks: Iterator[Records]) -> Path:
        folder, lead = self._scratch / str(next(self._numbers)), self._warming.lead(self._slices)
        cuts = [_plan(folder, self._slices, number, lead) for number in sorted(self._wanted)]
        places = {
            place
            for cut in cuts
            for place in (*cut.starts.values(), cut.first, cut.settled, cut.end)
        }
        history = History()
        for start, piece in cut_at(blocks, iter(sorted(places))):
            begun = [cut for cut in cuts if cut.starts[REGION] <= start]
            for cut in begun:
                cut.add(start, piece, history, self._warming.depth)
            branches = history.add(piece)
            for cut in begun:
                cut.add_branches(start, branches)
            while cuts and history.time == cuts[0].end:
                cuts.pop(0).finish(history)
            if not cuts:
                break
        for cut in cuts:
            if cut.window:
                cut.finish(history)
        return folder

    def keep(self, folder: Path) -> None:
        for number, path in self._wanted.items():
            if not (folder / str(number) / LENGTHS).exists():
                raise InputError(
                    f"The run ended before slice {number}, which it reached when it was profiled. "
                    "Give it a fixed seed and a fixed amount of work."
                )
            shutil.move(folder / str(number), path)
