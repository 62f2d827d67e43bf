"""numba's compiler, with its cache in the user's folder rather than in the installation."""

from numba import config, njit

from phasepoint.core.shipped import user_cache

__all__ = ["njit"]

# Setting NUMBA_CACHE_DIR instead would also reach the programs that we measure.
config.CACHE_DIR = config.CACHE_DIR or str(user_cache() / "numba")
