"""Measure the memory hierarchy of a GPU, after mt4g, and of the CPU."""

from phasepoint.core.commands import Command

COMMANDS = {
    "topology": Command(
        "phasepoint.topology.topology", "Measure the caches and memory of a GPU or the CPU"
    ),
}
