"""The machines that profile and take checkpoints, which know nothing of any design."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from gem5.components.boards.simple_board import SimpleBoard
from gem5.components.cachehierarchies.classic.no_cache import NoCache
from gem5.components.memory.simple import SingleChannelSimpleMemory
from gem5.components.processors.cpu_types import CPUTypes
from gem5.components.processors.simple_switchable_processor import SimpleSwitchableProcessor
from gem5.isas import ISA
from m5.objects import NULL, Cache, IOXBar, SystemXBar

from .simulation import follow

_FILL = re.compile(rb"addr 0x(\w+) cmd Read")


class TracedCaches(NoCache):  # type: ignore[misc]
    """L1 caches in front of a crossbar, whose debug messages name each line that they fetch."""

    def incorporate_cache(self, board: Any) -> None:
        cores = board.get_processor().get_cores()
        times = {"tag_latency": 1, "data_latency": 1, "response_latency": 1}
        self.caches = [
            Cache(size="32KiB", assoc=8, mshrs=4, tgts_per_mshr=8, **times) for _ in cores * 2
        ]
        for cache in self.caches:
            cache.mem_side = self.membus.cpu_side_ports
        for number, core in enumerate(cores):
            core.connect_icache(self.caches[2 * number].cpu_side)
            core.connect_dcache(self.caches[2 * number + 1].cpu_side)
            core.connect_walker_ports(self.membus.cpu_side_ports, self.membus.cpu_side_ports)
            core.connect_interrupt(self.membus.mem_side_ports, self.membus.cpu_side_ports)
        board.connect_system_port(self.membus.cpu_side_ports)
        self.traced = IOXBar()
        self.membus.mem_side_ports = self.traced.cpu_side_ports
        for _, port in board.get_memory().get_mem_ports():
            self.traced.mem_side_ports = port


def board(cores: int, memory: str, traced: bool) -> Any:
    # A snoop filter would never hear of the lines that `LineUse` drops.
    bus = SystemXBar(width=64, snoop_filter=NULL)
    return SimpleBoard(
        clk_freq="3GHz",
        processor=SimpleSwitchableProcessor(CPUTypes.ATOMIC, CPUTypes.O3, cores, ISA.X86),
        memory=SingleChannelSimpleMemory("30ns", "0ns", "16GiB/s", memory),
        cache_hierarchy=(TracedCaches if traced else NoCache)(bus),
    )


class LineUse:
    """For the lines that each slice uses, which slice used them last."""

    def __init__(self, board: Any, trace: Path) -> None:
        follow("NoncoherentXBar", trace)
        self._hierarchy = board.get_cache_hierarchy()
        self._trace = trace.open("r+b", buffering=0)
        self._last: dict[bytes, int] = {}
        self._lines: set[bytes] = set()
        self._fills = 0

    def read(self) -> None:
        fills = _FILL.findall(self._trace.readall())
        # gem5 writes on where it was, so the file becomes a hole that takes no space.
        os.ftruncate(self._trace.fileno(), 0)
        self._fills += len(fills)
        self._lines.update(fills)

    def end_slice(self, number: int) -> dict[str, Any]:
        """Empties the caches, so that the next slice shows every line that it uses."""
        self.read()
        for cache in self._hierarchy.caches:
            cache.memWriteback()
        for cache in self._hierarchy.caches:
            cache.memInvalidate()
        last = Counter(map(self._last.get, self._lines))
        row = {"l1_misses": self._fills, "new": last.pop(None, 0), "last": list(last.items())}
        self._last.update(dict.fromkeys(self._lines, number))
        self._lines, self._fills = set(), 0
        return row
