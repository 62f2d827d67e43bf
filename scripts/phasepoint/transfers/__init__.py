"""What it costs to move data to, from and between GPUs."""

from phasepoint.core.commands import Command

COMMANDS = {
    "transfers": Command(
        "phasepoint.transfers.transfers", "Time copies, unified memory and launches on the GPUs"
    ),
}
