"""Regions in the forms that simulators and profilers take (docs/simulators.md)."""

from phasepoint.core.commands import Command

COMMANDS = {
    "export": Command(
        "phasepoint.export.command", "Write regions for gem5, Accel-Sim, Sniper, Pin or ncu"
    ),
}
