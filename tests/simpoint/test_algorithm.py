import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.formats.streams import Stream
from phasepoint.formats.vectors import read_streams
from phasepoint.simpoint.algorithm import pick_simpoints
from phasepoint.simpoint.algorithm.assignment import Assignment
from phasepoint.simpoint.algorithm.generator import Generator
from scipy.sparse import csr_array


def test_the_generator_starts_as_simpoints_does():
    draws = Generator(2042712918).uniform(2) * 2 - 1
    assert draws == pytest.approx([-0.85266585648, -0.42302840948], abs=1e-11)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from([1, 2, 16, 33]))
def test_pruning_never_changes_a_label(seed, k, dimensions):
    # Tenths make many distances equal but for rounding.
    rng = np.random.default_rng(seed)
    rows = rng.integers(8, size=(200, dimensions)) / 10
    centres = rows[rng.integers(200, size=k)]
    assignment = Assignment(rows, centres)
    for _ in range(12):
        squares = np.cumsum((rows[:, np.newaxis] - centres) ** 2, axis=2)[..., -1]
        assert assignment.labels.tolist() == squares.argmin(axis=1).tolist()
        moving = rng.random((k, 1)) < 0.3
        centres = centres + moving * rng.integers(-1, 2, size=centres.shape) * rng.choice(
            [0.01, 0.1]
        )
        assignment.follow(centres)


def test_only_xpupoint_tells_slices_apart_by_length():
    counts = [[1, 1]] * 3 + [[0, 0]] + [[64, 64]] * 4
    streams = [Stream("gpu", csr_array(np.array(counts, dtype=np.uint64)))]
    assert pick_simpoints(streams, 4, 0, "stock").labels.tolist() == [0, 0, 0, -1, 0, 0, 0, 0]
    picks = pick_simpoints(streams, 4, 0, "xpupoint")
    assert picks.slices.tolist() == [0, 4]
    assert picks.labels.tolist() == [0, 0, 0, -1, 1, 1, 1, 1]
    assert picks.weights.tolist() == [3 / 7, 4 / 7]


def test_streams_have_their_own_block_ids():
    first = np.array([[1]] * 4 + [[0]] * 3)
    streams = [Stream("cpu", csr_array(first)), Stream("gpu", csr_array(1 - first))]
    assert pick_simpoints(streams, 4, 0).slices.tolist() == [0, 4]


def test_seed_0_gives_the_published_points(shared_data):
    folder = shared_data / "simpoint" / "susan"
    picks = pick_simpoints(read_streams(folder / "input.bb.gz"), 30, 0)
    assert picks.slices.tolist() == sorted(np.loadtxt(folder / "expected.simpoints")[:, 0])
