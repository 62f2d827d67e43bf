"""Intel SDE and PinPlay."""

from phasepoint.simulators.base import Boundary, Export, Exporter, Simulator


class SDE(Simulator):
    name = "sde"
    exports = (Export("pinpoints", "csv", (Boundary.INSTRUCTIONS,)),)

    def exporter(self, name: str) -> Exporter:
        from phasepoint.simulators.sde import export

        return export
