"""Sniper."""

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator


class Sniper(Simulator):
    name = "sniper"
    exports = (Export("sniper", "sh", (Boundary.ADDRESSES, Boundary.INSTRUCTIONS)),)

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.sniper import export

        return export
