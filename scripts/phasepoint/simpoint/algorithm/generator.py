"""SimPoint's random numbers: L'Ecuyer's combined generator with the Bays-Durham shuffle."""

import numpy as np
from numpy.typing import NDArray

from phasepoint.support.jit import njit

_MODULUS_A, _MULTIPLIER_A = 2147483563, 40014
_MODULUS_B, _MULTIPLIER_B = 2147483399, 40692
_TABLE = 32
_A, _B, _LAST = _TABLE, _TABLE + 1, _TABLE + 2
_BELOW_ONE = np.float32(1 - 1.2e-7)


@njit(cache=True)
def _advance(state: NDArray[np.int64], results: NDArray[np.int64]) -> None:
    a, b, last = state[_A], state[_B], state[_LAST]
    for draw in range(len(results)):
        a = a * _MULTIPLIER_A % _MODULUS_A
        b = b * _MULTIPLIER_B % _MODULUS_B
        slot = last // (1 + (_MODULUS_A - 1) // _TABLE)
        last = state[slot] - b
        state[slot] = a
        if last < 1:
            last += _MODULUS_A - 1
        results[draw] = last
    state[_A], state[_B], state[_LAST] = a, b, last


class Generator:
    def __init__(self, seed: int) -> None:
        # SimPoint holds seeds in 32 bits, and they wrap.
        a = b = max(1, abs((seed + 2**31) % 2**32 - 2**31))
        warm_up = [a := a * _MULTIPLIER_A % _MODULUS_A for _ in range(8 + _TABLE)]
        self._state = np.array([*reversed(warm_up[8:]), a, b, a], dtype=np.int64)

    def uniform(self, count: int) -> NDArray[np.float64]:
        """In (0, 1), with single precision."""
        integers = np.empty(count, dtype=np.int64)
        _advance(self._state, integers)
        single = (integers * (1 / _MODULUS_A)).astype(np.float32)
        return np.minimum(single, _BELOW_ONE).astype(np.float64)

    def indices(self, count: int, among: int) -> NDArray[np.int64]:
        """Biased to even numbers, since the low bits of a single-precision draw are zero."""
        return (self.uniform(count) * 2**31).astype(np.int64) % among
