"""A drop-in replacement for the SimPoint 3.2 program (docs/migrating.md)."""

from phasepoint.core.commands import Command

COMMANDS = {
    "simpoint": Command(
        "phasepoint.simpoint.command", "SimPoint 3.2, with its own flags and output files"
    ),
}
