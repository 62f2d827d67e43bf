import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.estimate.estimator import estimate_total, region_totals
from phasepoint.select.forecast import forecast_from_pilots
from phasepoint.select.intervals import fixed_interval
from phasepoint.select.partition import partition
from phasepoint.select.sample import describe_regions
from phasepoint.select.stratified import Selector


def draws(profile, regions, seeds=1):
    selector = Selector(profile, regions)
    plan = selector.plan(regions)
    return [selector.draw(plan, seed) for seed in range(seeds)]


def errors(samples, times):
    return np.array([s.multipliers @ times[s.slices] / times.sum() - 1 for s in samples])


def test_exact_repeats_give_the_exact_total_whatever_each_kernel_takes(make_profile):
    kernels = np.array([0, 1, 1, 2] * 50 + [3] * 7)
    profile = make_profile(kernels, np.array([100, 5000, 30, 9000])[kernels])
    times = np.array([7.0, 1.0, 90.0, 400.0])[kernels]
    assert errors(draws(profile, 10, seeds=3), times) == pytest.approx(0, abs=1e-9)


def test_a_rare_slice_that_takes_long_is_a_region_of_its_own(make_profile):
    times = np.array([1.0] * 300 + [100.0] + [1.0] * 300)
    (sample,) = draws(make_profile((times > 1).astype(int), [50] * 601, times), 5)
    assert dict(zip(sample.slices, sample.multipliers, strict=True))[300] == 1


def test_the_pilot_separates_slices_whose_vectors_are_equal(make_profile):
    random = np.random.default_rng(0)
    times = random.choice([1.0, 10.0], 1000, p=[0.8, 0.2])
    profile = make_profile([0] * 1000, [50] * 1000, times * random.lognormal(0, 0.01, 1000))
    assert np.abs(errors(draws(profile, 10, seeds=20), times)).mean() < 0.01


def test_a_stall_in_the_pilot_does_not_bias_the_estimate(make_profile):
    times = np.ones(500)
    pilot = times.copy()
    pilot[123] = 50  # a tenth of the run
    found = errors(draws(make_profile([0] * 500, [50] * 500, pilot), 10, seeds=100), times)
    assert abs(found.mean()) < 0.01
    assert np.abs(found).max() < 0.04


def test_a_noisy_kernel_gets_more_regions_than_a_steady_one(make_profile):
    kernels = np.tile([0, 1], 2000)
    pilot = np.random.default_rng(0).lognormal(0, np.where(kernels, 0.3, 0.01))
    (sample,) = draws(make_profile(kernels, [50] * 4000, pilot), 20)
    assert kernels[sample.slices].sum() >= 15


def test_repeated_pilots_tell_lasting_differences_from_noise():
    random = np.random.default_rng(0)
    markers = np.repeat([0, 1], 400)
    lasting = np.where(markers == 0, random.lognormal(0, 0.2, 800), 1)
    pilots = lasting * random.lognormal(0, np.where(markers == 0, 0.001, 0.2), (3, 800))
    forecast = forecast_from_pilots(
        pilots, markers[:, None].astype(np.float32), markers, np.ones(800)
    )
    spread = 800 * forecast.lasting
    assert spread[:400].std() == pytest.approx(0.2, abs=0.03)
    assert spread[400:].std() < 0.03


def test_a_target_error_is_met_and_a_looser_one_costs_less(make_profile):
    random = np.random.default_rng(0)
    kernels = np.tile(np.arange(4), 1500)
    runs = np.array([1, 3, 9, 2])[kernels] * random.lognormal(0, 0.1, (5, 6000))
    times = runs[1:].mean(axis=0)
    selector = Selector(make_profile(kernels, [50] * 6000, runs[0]), 100)
    costs = []
    for target in (0.05, 0.02):
        plan = selector.plan_for_error(100, target)
        samples = [selector.draw(plan, seed) for seed in range(40)]
        assert np.mean(np.abs(errors(samples, times)) <= target) >= 0.95
        costs.append(times[samples[0].slices].sum())
    assert costs[0] < costs[1] / 2


def test_the_interval_holds_on_another_machine(make_profile):
    random = np.random.default_rng(1)
    kernels = np.tile(np.arange(5), 600)
    lengths = np.rint(random.lognormal(10, 0.5, 3000))
    runs = lengths * random.lognormal(0, 0.05, (2, 3000))
    elsewhere = runs[1:] * np.array([0.5, 2, 1, 4, 0.7])[kernels]
    profile = make_profile(kernels, lengths, runs[0])
    held = []
    for sample in draws(profile, 30, seeds=100):
        regions = describe_regions(sample, profile)
        found = estimate_total(regions, region_totals(regions, elsewhere), "sim_cycle")
        held.append(found.low <= elsewhere.sum() <= found.high)
        assert found.high - found.estimate < 0.1 * found.estimate
    assert np.mean(held) >= 0.9


SLICES = st.tuples(
    st.integers(0, 5), st.sampled_from([0, 1, 7, 1000, 10**15]), st.integers(1, 10**12)
)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.lists(SLICES, max_size=30), st.integers(1, 40), st.booleans())
def test_any_profile_gives_a_sound_selection(make_profile, slices, limit, piloted):
    kernels, lengths, times = np.array([(0, 5, 3), *slices]).T
    profile = make_profile(kernels, lengths, times if piloted else None)
    (sample,) = draws(profile, limit)
    regions = describe_regions(sample, profile)
    assert 1 <= len(regions) <= limit
    assert sum(region.weight for region in regions) == pytest.approx(1)
    assert all(region.multiplier > 0 and region.instructions > 0 for region in regions)
    assert sample.strata[sample.slices].tolist() == list(range(len(regions)))
    assert np.array_equal(sample.strata < 0, lengths == 0)
    found = estimate_total(regions, region_totals(regions, times[None] * 1.0), "gpu_ns")
    assert found.interval_reason or 0 <= found.low <= found.estimate <= found.high < np.inf


def test_partition_keeps_unlike_points_apart_even_past_the_number_asked_for():
    points = np.array([[0], [0.01], [5], [5], [9]], dtype=np.float32)
    assert partition(points, 1, radius=0.1).tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    ("lengths", "markers", "interval"),
    [
        ([1_000_004, 999_997, 1_000_011], None, 1_000_000),
        ([1_048_580, 1_048_570, 1_048_590], None, 2**20),
        ([1500, 1500, 20], None, 1500),
        ([1003, 1021, 1008, 4000], ["INTERVAL"] * 3 + ["EXIT"], 1000),
        ([1000, 1000, 1000], ["kernel"] * 3, None),
        ([1000, 1500, 1000], None, None),
    ],
)
def test_fixed_intervals_are_recognised(lengths, markers, interval):
    assert fixed_interval(np.array(lengths, dtype=float), markers) == interval
