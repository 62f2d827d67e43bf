"""Code signatures: each slice's vectors, reduced to a few numbers that keep their distances."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phasepoint.formats.streams import Stream
from phasepoint.support.jit import njit


@njit(cache=True)
def _scramble(value: np.uint64) -> np.uint64:
    """The finaliser of the SplitMix64 generator: 64 well-mixed bits from any integer."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@njit(cache=True, nogil=True)
def _add_signatures(
    starts: NDArray[np.int64],
    blocks: NDArray[np.int64],
    counts: NDArray[np.float64],
    keys: NDArray[np.uint64],
    signatures: NDArray[np.float64],
) -> None:
    # A block's random signs are the bits of its hash, so no matrix grows with the block ids.
    dimensions = signatures.shape[1]
    sums = np.empty(64)
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += counts[entry]
        if total == 0:
            continue
        for word, key in enumerate(keys):
            width = min(64, dimensions - 64 * word)
            sums[:] = 0.0
            for entry in range(starts[row], starts[row + 1]):
                root = np.sqrt(counts[entry] / total)
                bits = _scramble(np.uint64(blocks[entry]) * np.uint64(0x9E3779B97F4A7C15) + key)
                for bit in range(width):
                    sums[bit] += root if (bits >> np.uint64(bit)) & np.uint64(1) else -root
            for bit in range(width):
                signatures[row, 64 * word + bit] += sums[bit]


def project(streams: Sequence[Stream], dimensions: int, seed: int) -> NDArray[np.float64]:
    """A row per slice: the square roots of its blocks' shares, randomly projected.

    Distances are Hellinger distances, in which every stream counts the same however many
    instructions it has. Equal code gives 0, and code with no block in common about 1.4.
    """
    signatures = np.zeros((streams[0].slices, dimensions))
    random = np.random.default_rng(seed)
    for stream in streams:
        keys = random.integers(2**64, size=-(-dimensions // 64), dtype=np.uint64)
        counts = stream.counts
        _add_signatures(counts.indptr, counts.indices, counts.data, keys, signatures)
    signatures /= np.sqrt(dimensions * len(streams))
    return signatures
