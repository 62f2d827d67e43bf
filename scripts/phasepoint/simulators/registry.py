"""Every simulator: ours, and those that installed packages add (docs/architecture.md)."""

from functools import cache
from importlib.metadata import entry_points

from phasepoint.backends.ncu.simulator import NsightCompute
from phasepoint.simulators.accel_sim import AccelSim
from phasepoint.simulators.base import Export, Simulator
from phasepoint.simulators.champsim import ChampSim
from phasepoint.simulators.command import Command
from phasepoint.simulators.gem5 import Gem5
from phasepoint.simulators.model import Model
from phasepoint.simulators.scarab import Scarab
from phasepoint.simulators.sde import SDE
from phasepoint.simulators.sniper import Sniper
from phasepoint.simulators.xpupoint import XPUPoint
from phasepoint.support.errors import InputError

ENTRY_POINTS = "phasepoint.simulators"


@cache
def simulators() -> dict[str, Simulator]:
    ours: list[type[Simulator]] = [
        Model,
        Command,
        Gem5,
        ChampSim,
        Sniper,
        Scarab,
        SDE,
        XPUPoint,
        AccelSim,
        NsightCompute,
    ]
    tools = [tool() for tool in (*ours, *(e.load() for e in entry_points(group=ENTRY_POINTS)))]
    for names in ([t.name for t in tools], [e.name for t in tools for e in t.exports]):
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"Two simulators define {twice[0]}. Rename or uninstall the plug-in.")
    return {tool.name: tool for tool in tools}


def exports() -> dict[str, Export]:
    return {export.name: export for tool in simulators().values() for export in tool.exports}
