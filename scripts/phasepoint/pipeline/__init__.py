"""What the Snakefile needs from Python, and the commands that start it."""

from phasepoint.core.commands import Command

COMMANDS = {
    "run": Command("phasepoint.pipeline.run", "Run the whole pipeline on any command", wraps=True),
}
