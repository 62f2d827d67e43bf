from dataclasses import replace

import numpy as np
import pytest
from phasepoint.estimate.estimator import estimate_ratio, estimate_total
from phasepoint.formats.regions import Region


def sample(size, multiplier=100.0, deviation=0.1):
    """Like regions, each the twin of the one before."""
    model = {"expected": 1.0, "deviation": deviation, "mismatch": 0.0}
    return [
        Region(at, at, at, 1 / size, multiplier, twin=(at - 1) % size, **model)
        for at in range(size)
    ]


def width(found):
    return (found.high - found.low) / 2


def test_the_interval_by_hand():
    # Each difference of 2 gives a variance of 2 a region; 30 regions have 20 degrees of freedom.
    found = estimate_total(sample(30), np.array([[999.0, 1001.0] * 15]), "wall_ns")
    assert found.estimate == 3_000_000
    assert width(found) == pytest.approx(2.086 * 100 * (30 * 2) ** 0.5, rel=1e-3)


def test_measuring_every_slice_leaves_no_doubt():
    found = estimate_total(sample(3, 1.0, 0.0), np.array([[1.0, 5, 9], [3, 1, 9]]), "wall_ns")
    assert found.low == found.estimate == found.high == 14


def test_one_region_gives_no_interval():
    found = estimate_total(sample(1), np.ones((1, 1)), "wall_ns")
    assert found.low is None
    assert "one region" in found.interval_reason


def test_noise_between_runs_widens_the_interval():
    steady = estimate_total(sample(4), np.full((2, 4), 10.0), "wall_ns")
    noisy = estimate_total(sample(4), np.array([[9.0, 11, 9, 11], [11, 9, 11, 9]]), "wall_ns")
    assert width(steady) == 0 < width(noisy)


def test_drift_of_whole_runs_widens_only_the_rerun_interval():
    found = estimate_total(sample(4), np.outer([9.0, 10, 11], np.ones(4)), "wall_ns")
    assert width(found) == pytest.approx(0, abs=1e-9)
    assert found.rerun_high - found.estimate == pytest.approx(4.303 * 400 / 3**0.5, rel=1e-3)


def test_noise_that_the_pilot_saw_counts_for_its_own_metric():
    regions = [replace(region, metric="wall_ns", pilot=1.0) for region in sample(4)]
    assert width(estimate_total(regions, np.ones((1, 4)), "wall_ns")) == pytest.approx(39.2, 1e-3)
    assert width(estimate_total(regions, np.ones((1, 4)), "instructions")) == 0


def test_a_ratio_of_proportional_columns_is_certain():
    cycles = np.random.default_rng(0).lognormal(0, 1, (1, 20))
    found = estimate_ratio(sample(20), 2 * cycles, cycles, ("instructions", "cycles"))
    assert (found.low, found.estimate, found.high) == pytest.approx((2, 2, 2))


def test_a_ratios_interval_holds_about_19_times_in_20():
    random = np.random.default_rng(0)
    held = []
    for _ in range(300):
        cycles = random.uniform(50, 150, (1, 40))
        above = cycles * random.uniform(1, 2, (1, 40))
        found = estimate_ratio(sample(40), above, cycles, ("instructions", "cycles"))
        held.append(found.low <= 1.5 <= found.high)
    assert 0.91 <= np.mean(held) <= 0.99
