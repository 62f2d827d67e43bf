"""Other profilers' files, where they need more than reading (docs/migrating.md)."""

from phasepoint.core.commands import Command

COMMANDS = {
    "import-xpupoint": Command(
        "phasepoint.importing.xpupoint", "Join XPU-Point's profile and timer files, slice by slice"
    ),
}
