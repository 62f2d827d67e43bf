"""Find the few regions of a CPU-GPU program that stand for the whole run."""

from phasepoint.core.shipped import SNAKEFILE
from phasepoint.marking import begin, end, mark

__all__ = ["SNAKEFILE", "__version__", "begin", "end", "mark"]
__version__ = "0.1.0"
