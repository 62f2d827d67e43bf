"""Every simulator: ours, and those that installed packages add (docs/simulators.md)."""

from functools import cache
from importlib.metadata import entry_points

from phasepoint.backends.ncu.simulator import NsightCompute
from phasepoint.simulators.accel_sim import AccelSim
from phasepoint.simulators.base import Export, Simulator
from phasepoint.simulators.gem5 import Gem5
from phasepoint.simulators.sde import SDE
from phasepoint.simulators.sniper import Sniper
from phasepoint.simulators.xpupoint import XPUPoint

ENTRY_POINTS = "phasepoint.simulators"


@cache
def simulators() -> dict[str, Simulator]:
    added = [entry.load() for entry in entry_points(group=ENTRY_POINTS)]
    ours = [Gem5, Sniper, SDE, XPUPoint, AccelSim, NsightCompute]
    return {simulator.name: simulator() for simulator in (*ours, *added)}


def exports() -> dict[str, Export]:
    return {export.name: export for tool in simulators().values() for export in tool.exports}
