"""Rewrite CUDA kernels to make better use of L1 and shared memory (docs/optimize.md)."""

from phasepoint.core.commands import Command

COMMANDS = {
    "optimize": Command(
        "phasepoint.optimize.optimize",
        "Throttle or preload a CUDA file's loops, and keep what gains",
        wraps=True,
    ),
}
