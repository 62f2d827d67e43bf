"""Run a command on a steadied machine."""

from phasepoint.core.commands import Command

COMMANDS = {
    "steady": Command(
        "phasepoint.steady.steady", "Run a command pinned and, on request, at fixed clocks"
    ),
    "machine-build": Command(
        "phasepoint.steady.build", "Compile a program of steady, topology or transfers"
    ),
}
