"""Slices with a few samples each get the vectors of slices like them."""

import numpy as np
import pytest
from phasepoint.aggregate.pooling import pooled_vectors
from scipy.sparse import csr_array

SLICES, PIECES, PERIOD_NS = 3000, 40, 200e3


def pooled(seed, phases, markers, samples_each):
    """Each phase has a mix of pieces. Returns the true shares, the samples and the vectors."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.full(PIECES, 0.2), phases.max() + 1)[phases]
    durations = samples_each * PERIOD_NS * random.uniform(0.8, 1.2, SLICES)
    hits = random.poisson(shares * durations[:, None] / PERIOD_NS).astype(float)
    vectors = pooled_vectors(csr_array(hits), csr_array(hits * PERIOD_NS), markers, durations)
    return shares, hits, vectors.toarray()[:, :PIECES].astype(float)


def distance(shares, vectors):
    found = vectors / np.maximum(vectors.sum(axis=1, keepdims=True), 1)
    return np.abs(found - shares).sum(axis=1).mean() / 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("samples_each", [0.2, 3])
@pytest.mark.parametrize("told_by", ["time", "marker"])
def test_pooled_vectors_are_near_the_truth_and_hold_all_the_work(seed, samples_each, told_by):
    phases = np.arange(SLICES) * 3 // SLICES if told_by == "time" else np.arange(SLICES) % 3
    markers = [f"loop{phase if told_by == 'marker' else 0}" for phase in phases]
    shares, hits, vectors = pooled(seed, phases, markers, samples_each)
    assert distance(shares, vectors) < 0.2 < 0.4 < distance(shares, hits)
    assert vectors.sum() == pytest.approx(hits.sum() * PERIOD_NS, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_chance_makes_no_phases(seed):
    _, _, vectors = pooled(seed, np.zeros(SLICES, int), ["loop"] * SLICES, 3)
    assert np.ptp(vectors / vectors.sum(axis=1, keepdims=True), axis=0).max() < 1e-3


def test_a_slice_that_takes_none_of_the_hosts_time_has_no_cpu_work():
    durations = np.tile([1e6, 0, 0], 100)
    hits = csr_array(np.outer(durations > 0, [3.0, 2.0]))
    vectors = pooled_vectors(hits, hits * PERIOD_NS, ["launch"] * 300, durations)
    assert np.array_equal(np.diff(vectors.indptr) > 0, durations > 0)
