"""A program on a board, which runs from place to place."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import m5
from _m5.core import TRACING_ON  # type: ignore[import-not-found]
from gem5.components.processors.simple_switchable_processor import SimpleSwitchableProcessor
from gem5.resources.resource import BinaryResource
from gem5.simulate.simulator import Simulator
from m5.objects import BaseAtomicSimpleCPU, BaseCache, PcCountTrackerManager, Root
from m5.params import PcCountPair, isNullPointer

OUTPUT = Path(m5.options.outdir).absolute()
_EXITED = "exiting with last active thread context"
_COUNTED = "a thread reached the max instruction count"
_PASSED = "passed.json"
_CLOCK_GATED = 2
_MICROSECOND = 10**6  # in ticks


def _executable(word: str) -> str:
    if not (path := shutil.which(word)):
        sys.exit(f"{word} is not a program that can be run.")
    with Path(path).open("rb") as file:
        if not re.fullmatch(rb"(?s)\x7fELF\x02.{13}\x3e\0", file.read(20)):
            sys.exit(f"gem5 runs an x86-64 executable, and no script. {word} is not one.")
    return path


def _total(owner: Any, statistic: str) -> float:
    return float(owner.resolveStat(statistic).total)


def follow(flag: str, log: Path) -> None:
    if not TRACING_ON:
        sys.exit("This step reads gem5's debug messages, which gem5.fast lacks. Name gem5.opt.")
    m5.trace.output(str(log))
    m5.debug.flags[flag].enable()


class Simulation:
    """A place is a count of instructions, an [address, count], or None for the program's end.

    Counts are from the start of the program, so a checkpoint keeps how far each had got.
    """

    def __init__(
        self,
        board: Any,
        command: Sequence[str],
        variables: Sequence[str],
        places: Sequence[Any],
        checkpoint: Path | None = None,
    ) -> None:
        self.board, processor = board, board.get_processor()
        if (
            not isinstance(processor, SimpleSwitchableProcessor)
            or not isinstance(processor.get_cores()[0].get_simobject(), BaseAtomicSimpleCPU)
            or board.get_cache_hierarchy().is_ruby()
        ):
            sys.exit(
                "The board needs classic caches, and a SimpleSwitchableProcessor that starts "
                "with atomic cores: those warm the caches."
            )
        every = list(processor._all_cores())
        self._cores = [core.get_simobject() for core in every]
        self.atomic = [core.get_simobject() for core in processor.get_cores()]
        self._detailed = [core for core in self._cores if core not in self.atomic]
        self._running = self.atomic

        board.set_se_binary_workload(
            BinaryResource(_executable(command[0])),
            exit_on_work_items=False,
            env_list=[f"{name}={os.environ[name]}" for name in variables if name in os.environ],
            checkpoint=checkpoint,
        )
        process = self.atomic[0].workload[0]
        process.cmd, process.cwd = list(command), str(Path.cwd())

        kept: Any = json.loads((checkpoint / _PASSED).read_text()) if checkpoint else [0, []]
        self._skipped, self._passed = kept[0], Counter(dict(kept[1]))
        self._counted_from = self._skipped
        markers = [place for place in places if isinstance(place, list)]
        self._addresses = sorted({address for address, _ in markers})
        if pairs := [PcCountPair(at, max(0, count - self._passed[at])) for at, count in markers]:
            board.markers = PcCountTrackerManager(targets=pairs)
            for core in every:
                core.add_pc_tracker_probe(pairs, board.markers)
        self._has_lost_threads = bool(checkpoint and pairs)
        self.on_pause: Callable[[], None] = lambda: None
        self.has_exited = False

    def share_predictors(self) -> None:
        """So that the atomic cores train those of the detailed ones."""
        for number, core in enumerate(self._detailed):
            if not isNullPointer(core.branchPred):
                self.atomic[number].branchPred = core.branchPred

    def instantiate(self) -> None:
        # Simulator.run knows exit events, which 25.0 replaces. m5.simulate is the same in both.
        Simulator(board=self.board)._instantiate()
        self._last_active = m5.curTick()
        self._simulate(1)

    def _ticks_asleep(self) -> float:
        for core in self.atomic:
            core.power_state.preDumpStats()
        states = (core.power_state.resolveStat("pwrStateResidencyTicks") for core in self.atomic)
        return float(sum(ticks.value[_CLOCK_GATED] for ticks in states))

    def _has_sleeper(self) -> bool:
        m5.drain()
        before = self._ticks_asleep()
        self._simulate(1)
        return self._ticks_asleep() > before

    def switch(self, before: Any) -> None:
        """Waits for all threads to wake: gem5 would wake one on the core that it has left."""
        while len(self.atomic) > 1 and self._has_sleeper():
            if self.has_exited or self.has_reached(before):
                sys.exit(
                    "A thread slept through the whole slice before the region, and gem5 cannot "
                    "change its core then. Add --env OMP_WAIT_POLICY=active."
                )
            self._simulate(_MICROSECOND // 4)
        self.board.get_processor().switch()
        self._running = self._detailed

    def instructions(self) -> int:
        return int(self._skipped + sum(core.totalInsts() for core in self._cores))

    def _passes(self, address: int) -> int:
        return int(self._passed[address] + self.board.markers.getPcCount(address))

    def save(self, checkpoint: Path) -> None:
        m5.checkpoint(str(checkpoint))
        passes = [[address, self._passes(address)] for address in self._addresses]
        (checkpoint / _PASSED).write_text(json.dumps([self.instructions(), passes]))

    def _simulate(self, ticks: int) -> str:
        before, event = self.instructions(), m5.simulate(ticks)
        if event.getCause() == _EXITED:
            self.has_exited = True
            if event.getCode():
                sys.exit(
                    f"The program exited with status {event.getCode()} in gem5. If it could not "
                    "start a thread, give the designs as many cores as it has --threads."
                )
        elif event.getCause() == "user interrupt received":
            sys.exit("gem5 was interrupted.")
        if self.instructions() > before:
            self._last_active = m5.curTick()
        elif m5.curTick() - self._last_active > 10**6 * _MICROSECOND:
            sys.exit("The program has run no instruction for a simulated second, so it hangs.")
        self.on_pause()
        return str(event.getCause())

    def has_reached(self, place: Any) -> bool:
        if isinstance(place, list):
            return bool(self._passes(place[0]) >= place[1])
        return place is not None and self.instructions() >= place

    def _run_to_exit_call(self) -> None:
        """Restored threads share one process, which gem5 does not end when one of them exits."""
        follow("SyscallBase", log := OUTPUT / "calls.txt")
        with log.open("rb") as calls:
            while not self.has_exited and b"Calling exit_group(" not in calls.read():
                self._simulate(_MICROSECOND // 10)

    def try_to_reach(self, place: Any) -> bool:
        if place is None and self._has_lost_threads:
            self._run_to_exit_call()
            return True
        cause = _COUNTED
        while not (self.has_exited or self.has_reached(place)):
            # An atomic core may stop an instruction early.
            if isinstance(place, int) and cause == _COUNTED:
                self._running[0].scheduleInstStopAnyThread(place - self.instructions())
            cause = self._simulate(1000 * _MICROSECOND)
        return place is None or self.has_reached(place)

    def reach(self, place: Any) -> None:
        if not self.try_to_reach(place):
            sys.exit(
                "The program ended before a place that it reached when it was profiled. Give it "
                "a fixed seed and a fixed amount of work."
            )

    def caches(self) -> dict[str, list[Any]]:
        """Each level's, under a name such as l1d."""
        levels: dict[str, list[Any]] = {}
        for part in self.board.descendants():
            if isinstance(part, BaseCache):
                name = re.sub(r"_?caches?\d*$", "", part.get_name()) or "cache"
                levels.setdefault(name, []).append(part)
        return levels

    def period(self) -> float:
        return _total(self._detailed[0].clk_domain, "clock")

    def reset_counts(self) -> None:
        m5.stats.reset()
        self._counted_from = self.instructions()

    def core_counts(self) -> dict[str, float]:
        # An atomic core's own statistic counts an instruction again after a page fault.
        counts = Counter(instructions=self.instructions() - self._counted_from)
        for core in self._running:
            counts["operations"] += int(_total(core, "commitStats0.numOps"))
            if not isNullPointer(core.branchPred):
                counts["branch_misses"] += int(_total(core.branchPred, "condIncorrect"))
        return dict(counts)


def cache_counts(levels: dict[str, list[Any]]) -> dict[str, float]:
    names = {"accesses": "demandAccesses", "misses": "demandMisses", "wait": "demandMissLatency"}
    return {
        f"{level}_{name}": sum(_total(cache, statistic) for cache in caches)
        for level, caches in levels.items()
        for name, statistic in names.items()
    }


def _statistic_names(group: Any, path: str) -> Iterator[str]:
    yield from (f"{path}.{statistic.name}" for statistic in group.getStats())
    for name, part in group.getStatGroups().items():
        yield from _statistic_names(part, f"{path}.{name}")


def require_statistics(wanted: Sequence[str]) -> None:
    """stats.txt leaves out what is 0, so it cannot tell that from a slip of the pen."""
    known = list(_statistic_names(Root.getInstance(), "")) if wanted else []
    for name in wanted:
        if not any(own.lower().endswith(f".{name.split('::')[0].lower()}") for own in known):
            sys.exit(f"This board has no statistic named {name}.")
