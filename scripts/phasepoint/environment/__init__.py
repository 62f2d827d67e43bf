"""Get the tools that the other stages need."""

from phasepoint.core.commands import Command

COMMANDS = {
    "install": Command(
        "phasepoint.environment.install", "Install a tool from conda-forge, or adopt your own copy"
    ),
}
