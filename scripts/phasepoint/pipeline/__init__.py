"""What the Snakefile needs from Python: settings, source digests and guards."""
