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
    # A tenth is added for long tails.
    found = estimate_total(sample(30), np.array([[999.0, 1001.0] * 15]), "cycles")
    assert found.estimate == 3_000_000
    assert width(found) == pytest.approx(1.1 * 2.086 * 100 * (30 * 2) ** 0.5, rel=1e-3)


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
    assert steady.low is None and "exactly alike" in steady.interval_reason
    assert width(noisy) > 0


def test_drift_of_whole_runs_widens_only_the_rerun_interval():
    found = estimate_total(sample(4), np.outer([9.0, 10, 11], [1, 1, 1, 1.0001]), "cycles")
    assert 0 < width(found) < 1
    assert found.rerun_high - found.estimate == pytest.approx(4.303 * 400 / 3**0.5, rel=1e-3)


def test_noise_that_the_pilot_saw_counts_for_its_own_metric():
    regions = [replace(region, metric="wall_ns", pilot=1.0) for region in sample(4)]
    for runs, variances in ((1, 2), (4, 1.25)):
        found = estimate_total(regions, np.ones((runs, 4)), "wall_ns")
        assert width(found) == pytest.approx(39.2 * variances**0.5, 1e-3)
    assert estimate_total(regions, np.ones((1, 4)), "instructions").low is None


def test_stalls_that_no_region_met_raise_only_the_upper_bound_of_wall_time():
    runs = np.array([[99.0, 101.0] * 15])
    cycles, wall = (estimate_total(sample(30), runs, metric) for metric in ("cycles", "wall_ns"))
    assert wall.low == cycles.low
    assert cycles.high < wall.high == pytest.approx(1.04 * wall.estimate, rel=1e-4)


def test_without_a_pilot_odd_slices_are_allowed_for_unless_the_work_is_steady_or_of_one_kind():
    seeing = [replace(region, twin=region.region ^ 1) for region in sample(32)]
    blind = [replace(region, instruction_share=1.0) for region in seeing]

    def widening(gap, kinds):
        runs = np.outer(kinds * 8, [1, 1 + gap]).reshape(1, -1)
        with_floor, without = (estimate_total(each, runs, "gpu_ns") for each in (blind, seeing))
        return width(with_floor) / width(without)

    assert widening(0.03, [1, 2]) > 4
    assert widening(0.002, [1, 2]) == widening(0.03, [1, 1]) == 1


def test_the_interval_from_peers_by_hand():
    # Rates rise in even steps, so only the two ends are foretold wrongly, each by 1.
    peers = [((1, 1.0),), *(((at - 1, 0.5), (at + 1, 0.5)) for at in range(1, 29)), ((28, 1.0),)]
    regions = [
        Region(at, at, at, 1 / 30, 100.0, expected=1.0, peers=peers[at], leverage=50, unseen=0.01)
        for at in range(30)
    ]
    found = estimate_total(regions, 100.0 + np.arange(30)[None], "cycles")
    assert found.estimate - found.low == pytest.approx(0.85 * 2.086 * 10, rel=1e-3)
    # The unseen 1% may add as much as it would cost at the slowest region's rate.
    assert found.high - found.estimate == pytest.approx(0.01 * 3000 * 129, rel=1e-3)


def test_few_regions_give_no_interval_if_much_of_the_code_is_unlike_them():
    def found(unseen):
        model = {"expected": 1.0, "leverage": 50, "unseen": unseen}
        regions = [
            Region(at, at, at, 0.1, 100.0, peers=(((at + 1) % 10, 1.0),), **model)
            for at in range(10)
        ]
        return estimate_total(regions, 100.0 + np.arange(10)[None], "cycles")

    assert found(0.05).low < found(0.05).high
    assert found(0.15).low is None and "15% of the run" in found(0.15).interval_reason


def test_a_ratio_of_proportional_columns_has_no_interval_of_zero_width():
    cycles = np.random.default_rng(0).lognormal(0, 1, (1, 20))
    found = estimate_ratio(sample(20), 2 * cycles, cycles, ("instructions", "cycles"))
    assert (found.low, found.estimate, found.high) == (None, pytest.approx(2), None)


def test_a_ratios_interval_holds_about_19_times_in_20():
    random = np.random.default_rng(0)
    held = []
    for _ in range(300):
        cycles = random.uniform(50, 150, (1, 40))
        above = cycles * random.uniform(1, 2, (1, 40))
        found = estimate_ratio(sample(40), above, cycles, ("instructions", "cycles"))
        held.append(found.low <= 1.5 <= found.high)
    assert 0.91 <= np.mean(held) <= 0.99
