"""Which counted launch an uncounted one takes its vector from."""

import numpy as np
import pytest
from phasepoint.aggregate.inference import Launches, find_donors


def inferred(kernels, warps, true, counted, noise=0.0, seed=0):
    kernels, warps, true = map(np.asarray, (kernels, warps, true))
    times = true * np.random.default_rng(seed).lognormal(0, noise, len(true))
    known = np.where(np.isin(np.arange(len(true)), counted), true, 0.0)
    donors = find_donors(Launches(kernels, warps, np.ceil(times).astype(int), known))
    return np.where(donors < 0, np.nan, known[donors] * warps / warps[donors])


def test_one_kernel_with_two_jobs_is_told_apart_by_its_neighbours():
    true = [1000, 50, 4000, 70] * 100
    assert inferred([0, 1, 0, 2] * 100, [8] * 400, true, range(4, 8), noise=2).tolist() == true


def test_slower_launches_take_the_larger_counts():
    true = np.tile([100, 9000, 300], 200)
    assert np.array_equal(inferred([0] * 600, [8] * 600, true, range(30, 33), noise=0.1), true)


def test_work_that_grows_is_followed_from_burst_to_burst():
    true = np.arange(1000, 3000)
    found = inferred([0] * 2000, [8] * 2000, true, range(50, 2000, 100))
    assert found == pytest.approx(true, abs=50)


def test_a_new_shape_is_scaled_and_a_new_kernel_has_no_donor():
    found = inferred([0, 0, 1], [4, 400, 4], [40, 4000, 7], [0])
    assert found == pytest.approx([40, 4000, np.nan], nan_ok=True)


@pytest.mark.parametrize("seed", range(20))
def test_every_donor_is_a_counted_launch_of_the_same_kernel(seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 300)
    kernels, counted = random.integers(0, 9, size), random.random(size) < random.random() ** 3
    warps, times = random.integers(1, 10_000, (2, size))
    donors = find_donors(Launches(kernels, warps, times, counted * random.uniform(1, 9, size)))
    has = donors >= 0
    assert np.array_equal(has, np.isin(kernels, kernels[counted]))
    assert np.array_equal(kernels[donors[has]], kernels[has])
    assert counted[donors[has]].all()
    assert np.array_equal(donors[counted], np.flatnonzero(counted))
