"""The page about the machine: its memory hierarchies, transfer costs and settings."""

from phasepoint.core.commands import Command

COMMANDS = {
    "machine-report": Command(
        "phasepoint.machine_report.report", "Make a page of what topology and transfers measured"
    ),
}
