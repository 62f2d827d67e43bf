"""numba's compiler, with its cache in the user's folder rather than in the installation."""

from typing import Any

from numba import config, njit

from phasepoint.support.shipped import user_cache

__all__ = ["THREADS", "njit"]

# Setting NUMBA_CACHE_DIR instead would also reach the programs that we measure.
_settings: Any = config  # numba makes them at run time, where a type checker cannot see them
_settings.CACHE_DIR = _settings.CACHE_DIR or str(user_cache() / "numba")
THREADS: int = _settings.NUMBA_NUM_THREADS
