"""The machine of a design that names no script of its own."""

from typing import Any

from gem5.components.boards.simple_board import SimpleBoard
from gem5.components.cachehierarchies.classic.private_l1_shared_l2_cache_hierarchy import (
    PrivateL1SharedL2CacheHierarchy,
)
from gem5.components.memory.single_channel import SingleChannelDDR4_2400
from gem5.components.processors.cpu_types import CPUTypes
from gem5.components.processors.simple_switchable_processor import SimpleSwitchableProcessor
from gem5.isas import ISA


def board(
    cores: int, memory: str, cpu: str, clock: str, l1i: int, l1d: int, l2: int, l2_ways: int
) -> Any:
    return SimpleBoard(
        clk_freq=clock,
        processor=SimpleSwitchableProcessor(CPUTypes.ATOMIC, CPUTypes(cpu), cores, ISA.X86),
        memory=SingleChannelDDR4_2400(memory),
        cache_hierarchy=PrivateL1SharedL2CacheHierarchy(
            l1i_size=f"{l1i}B", l1d_size=f"{l1d}B", l2_size=f"{l2}B", l2_assoc=l2_ways
        ),
    )
