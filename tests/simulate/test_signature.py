import numpy as np
from phasepoint.formats.reuse import CLASSES, Slices
from phasepoint.simulate.signature import memory_streams

LINES_IN_A_MIB = 1 << 14


def test_misses_between_two_rungs_are_told_apart_by_their_lines_ages():
    """Both slices miss 512 KiB 1,000 times and hit 2 MiB, but only the first would hit 1 MiB."""
    events = np.tile([10**6, 0, 1000, 1000, 1000, 0, 0, 0], (2, 1))
    reused = np.zeros((2, CLASSES), dtype=np.int64)
    reused[0, 1] = reused[1, 2] = 1000
    younger = np.tile(np.arange(CLASSES) * LINES_IN_A_MIB // 2, (2, 1))
    slices = Slices(10**6, 1, events[:, 0], np.zeros(2, np.int64), reused, younger)
    (coarse,), (fine,) = memory_streams(events), memory_streams(events, slices)
    assert np.allclose(fine.instructions(), coarse.instructions())
    misses = fine.counts.toarray()[:, 1:]
    shares = misses / misses.sum(axis=1, keepdims=True)
    assert shares.max(axis=1).min() > 0.99 and len(set(shares.argmax(axis=1))) == 2
