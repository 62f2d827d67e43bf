"""A board of your own for gem5 (docs/gem5.md). Its argument is the size of the reorder buffer."""

from gem5.components.boards.simple_board import SimpleBoard
from gem5.components.cachehierarchies.classic.private_l1_private_l2_cache_hierarchy import (
    PrivateL1PrivateL2CacheHierarchy,
)
from gem5.components.memory.single_channel import SingleChannelDDR4_2400
from gem5.components.processors.cpu_types import CPUTypes
from gem5.components.processors.simple_switchable_processor import SimpleSwitchableProcessor
from gem5.isas import ISA


def board(arguments, cores, memory):
    processor = SimpleSwitchableProcessor(CPUTypes.ATOMIC, CPUTypes.O3, cores, ISA.X86)
    for core in processor._switchable_cores["switch"]:
        core.get_simobject().numROBEntries = int(arguments[0])
    caches = PrivateL1PrivateL2CacheHierarchy("32KiB", "32KiB", "1MiB")
    return SimpleBoard("3GHz", processor, SingleChannelDDR4_2400(memory), caches)
