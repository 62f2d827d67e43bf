"""Regions of several slices, for runs with more kinds of work than regions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.estimate.estimator import estimate_total, multipliers, region_totals
from phasepoint.estimate.scoring import Scorer
from phasepoint.formats.alternatives import read_alternatives
from phasepoint.select.exchange import _Fit
from phasepoint.select.model import build_model
from phasepoint.select.sample import describe_regions
from phasepoint.select.stratified import Selector
from phasepoint.select.stretches import StretchError, Stretches
from phasepoint.select.thinning import thin

REGIONS = 10


def choose(profile, regions=REGIONS, seeds=1, **options):
    selector = Selector(profile, regions)
    plan = selector.plan(regions)
    samples = [selector.choose(plan, seed, **options) for seed in range(seeds)]
    return [describe_regions(sample, profile) for sample in samples]


@pytest.fixture(scope="module")
def program(make_profile):
    """Sixty kernels in no fixed order, with a pilot and two more runs."""
    random = np.random.default_rng(0)
    kernels = random.choice(60, 6000, p=random.dirichlet(np.ones(60)))
    lengths = np.rint(random.lognormal(10, 0.5, 60))[kernels]
    runs = lengths * random.lognormal(0, 0.5, 60)[kernels] * random.lognormal(0, 0.03, (3, 6000))
    return make_profile(kernels, lengths, runs[0]), runs[1:]


@pytest.fixture(scope="module")
def selections(program):
    return choose(program[0], seeds=40)


def test_longer_regions_transfer_better_and_keep_the_speedup(program, selections):
    profile, runs = program
    scorer = Scorer(runs.mean(axis=0), profile.run_markers)
    long = [scorer.score(regions) for regions in selections]
    single = [scorer.score(regions) for regions in choose(profile, seeds=40, longest=1)]
    errors = [np.mean([s.transfer_error_percent for s in scores]) for scores in (long, single)]
    assert errors[0] < errors[1] / 3
    assert min(score.speedup for score in long) >= 50
    assert {len(regions) for regions in selections} == {REGIONS}


@pytest.mark.parametrize("metric", ["gpu_ns", "by_kernel", "by_slice"])
def test_the_interval_holds_for_the_pilots_metric_and_for_unlike_ones(program, selections, metric):
    profile, runs = program
    random, held = np.random.default_rng(1), []
    for regions in selections * 5:
        values = {
            "gpu_ns": runs,
            "by_kernel": runs * random.lognormal(0, 0.5, 60)[profile.marker_ids],
            "by_slice": runs[:1] * random.lognormal(0, 0.3, 6000),
        }[metric]
        found = estimate_total(regions, region_totals(regions, values), metric)
        held.append(found.low <= values.mean(axis=0).sum() <= found.high)
    assert np.mean(held) >= 0.92


def test_the_columns_describe_the_whole_region(program, selections):
    profile, _ = program
    for region in selections[0]:
        assert region.instructions == profile.instructions[0, region.rows].sum()
        assert region.pilot == pytest.approx(profile.pilots[0, region.rows].sum())
        assert region.start_marker == profile.run_markers[region.first_slice - 1]
        assert region.end_marker == profile.run_markers[region.last_slice]
        assert region.end_passes == profile.run_markers[region.rows].count(region.end_marker)
        assert region.launch_numbers == range(region.first_slice, region.last_slice + 1)
    pilots = multipliers(selections[0]) * [region.pilot for region in selections[0]]
    assert [region.weight for region in selections[0]] == pytest.approx(pilots / pilots.sum())


def test_lengthening_stops_once_it_no_longer_pays(make_profile):
    """One pass of the loop says all, so a region has no use for a second. The budget is 200."""
    kernels = np.tile(np.arange(20), 500)
    times = 1.0 + kernels
    (regions,) = choose(make_profile(kernels, 50 * times, times), regions=5)
    assert 20 <= sum(region.slices for region in regions) <= 130
    elsewhere = np.random.default_rng(0).lognormal(0, 0.5, 20)[kernels]
    estimate = multipliers(regions) @ region_totals(regions, elsewhere)
    assert estimate == pytest.approx(elsewhere.sum(), rel=0.01)


def test_enough_regions_rare_kernels_or_a_noisy_pilot_leave_the_sample_as_it_is(make_profile):
    few = np.tile(np.arange(8), 300)
    rare = np.r_[np.arange(8, 40), few]
    many = np.tile(np.arange(15), 160)
    stalled = np.random.default_rng(0).lognormal(0, 1.5, len(many))
    for kernels, pilot in ((few, 1.0 + few), (rare, np.ones(len(rare))), (many, stalled)):
        profile = make_profile(kernels, [50] * len(kernels), pilot)
        assert choose(profile) == choose(profile, longest=1)


def test_fixed_intervals_stay_single_even_when_the_last_is_a_kind_of_its_own(make_profile):
    profile = make_profile([0] * 999 + [1], [1000] * 1000, [1] * 999 + [500])
    profile = replace(profile, run_markers=["INTERVAL"] * 999 + ["EXIT"])
    assert choose(profile, regions=1) == choose(profile, regions=1, longest=1)


def test_swaps_keep_the_fit_equal_to_one_made_afresh(program):
    starts = np.arange(0, 600, 20)
    error = StretchError(
        build_model(program[0], thin(program[0]), 100), Stretches(starts, starts + 1 + starts % 7)
    )
    fit = _Fit(error, 4)
    for stretch in range(20):
        if stretch >= 4:
            fit.empty(stretch % 4)
        fit.fill(stretch % 4, stretch)
    among = np.array([error.covariances(one)[fit.chosen] for one in fit.chosen])
    explained = error.with_total[fit.chosen] @ np.linalg.solve(among, error.with_total[fit.chosen])
    assert fit.squared_error == pytest.approx(error.unexplained - explained)


STEP = st.tuples(
    st.integers(0, 12), st.sampled_from([0, 7, 1000, 1000, 10**15]), st.sampled_from([1, 9, 10**9])
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(STEP, max_size=25), st.sampled_from([1, 40]), st.integers(1, 4), st.booleans())
def test_any_loop_gives_sound_regions(make_profile, step, repeats, limit, piloted):
    kernels, lengths, times = np.array([(0, 5, 3), *step] * repeats).T
    profile = make_profile(kernels, lengths, times if piloted else None)
    selector = Selector(profile, limit)
    sample = selector.choose(selector.plan(limit), 0)
    regions = describe_regions(sample, profile)
    assert 1 <= len(regions) <= limit
    assert (sample.slices[1:] > sample.last_slices[:-1]).all()
    assert np.array_equal(sample.strata < 0, lengths == 0)
    for region in regions:
        assert region.multiplier > 0 and lengths[region.rows].all()
        assert set(sample.strata[region.rows]) == {region.region}
    found = estimate_total(regions, region_totals(regions, times[None] * 1.0), "gpu_ns")
    assert found.interval_reason or 0 <= found.low <= found.estimate <= found.high < np.inf


def test_the_commands_agree_and_can_be_held_to_single_slices(folder, monkeypatch):
    folder.write("many.bb", [f"T:{1 + at % 30}:100" for at in range(3000)])
    folder.write("many.txt", [f"k{at % 30}" for at in range(3000)])
    folder.write("window.json", ['{"format_version": 1, "first_slice": 90, "last_slice": 2999}'])
    inputs = "--vectors many.bb --markers many.txt --window window.json --regions 5"
    regions = folder.select(inputs)
    assert max(region.slices for region in regions) > 2 and not folder.stderr
    assert all(region.end_marker == f"k{region.last_slice % 30}" for region in regions)
    monkeypatch.setattr("phasepoint.select.compare.COUNTS", [5])
    folder.run(f"compare {inputs} --output alternatives.csv")
    first = read_alternatives(folder.path / "alternatives.csv")[0]
    assert [region.rows for region in first.regions] == [region.rows for region in regions]

    assert max(region.slices for region in folder.select(f"{inputs} --region-slices 2")) == 2
    assert {region.slices for region in folder.select(f"{inputs} --region-slices 1")} == {1}
    assert "more kinds of work" in folder.stderr
