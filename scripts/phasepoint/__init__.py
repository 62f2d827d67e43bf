"""Find the few regions of a CPU-GPU program that stand for the whole run."""

from phasepoint.annotate import begin, end, mark
from phasepoint.support.shipped import SNAKEFILE

__all__ = ["SNAKEFILE", "__version__", "begin", "end", "mark"]
__version__ = "0.2.0"
