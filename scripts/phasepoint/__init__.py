"""Find the few regions of a CPU-GPU program that stand for the whole run."""

__version__ = "0.1.0"
