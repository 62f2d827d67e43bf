"""What the Snakefile needs from Python, and the commands that start it."""
