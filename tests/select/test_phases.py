"""Selection without a pilot: no phase that matters is skipped, and the instructions add up."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.estimate.estimator import estimate_total, region_totals
from phasepoint.formats.streams import Stream
from phasepoint.select.profile import summarise
from phasepoint.select.sample import describe_regions
from phasepoint.select.stratified import Selector
from scipy.sparse import csr_array

SLICES = 1000


def phased(phases, common=0.0, jitter=0.002, marked=False):
    """Each phase has two blocks of its own, beside a `common` share of code that all run."""
    split = np.random.default_rng(1).uniform(0.5 - jitter, 0.5 + jitter, SLICES)
    counts = np.zeros((SLICES, 2 * phases.max() + 3))
    counts[np.arange(SLICES), 2 * phases] = split * (1 - common)
    counts[np.arange(SLICES), 2 * phases + 1] = (1 - split) * (1 - common)
    counts[:, -1] = common
    markers = [f"loop{phase}" for phase in phases] if marked else None
    return summarise([Stream("cpu", csr_array(np.rint(1e7 * counts)))], markers)


def selections(profile, regions, seeds):
    selector = Selector(profile, regions)
    plan = selector.plan(regions)
    return [describe_regions(selector.choose(plan, seed), profile) for seed in range(seeds)]


@pytest.mark.parametrize(
    ("regions", "rare", "options"),
    [
        (10, [10], {}),
        (10, [1], {}),
        (10, [10, 4, 3], {}),
        (10, [10], {"common": 0.8}),
        (10, [5], {"jitter": 0.45}),
        (10, [5], {"marked": True}),
        (30, [3], {}),
        (30, [10, 2], {"common": 0.8}),
    ],
)
def test_a_rare_slow_phase_gets_a_region_and_the_interval_holds(regions, rare, options):
    phases = np.arange(SLICES) // 250
    for number, length in enumerate(rare):
        phases[500 + 100 * number :][:length] = 4 + number
    noises = np.random.default_rng(0).normal(1, 0.002, (50, SLICES))
    held = []
    for chosen in selections(phased(phases, **options), regions, seeds=4):
        assert {phases[region.first_slice] for region in chosen} == set(phases)
        for cycles in np.where(phases >= 4, 7e7, 1e7) * noises:
            found = estimate_total(chosen, region_totals(chosen, cycles[None]), "cycles")
            assert found.estimate == pytest.approx(cycles.sum(), rel=0.004)
            assert found.high - found.low < 0.02 * found.estimate
            held.append(found.low <= cycles.sum() <= found.high)
    assert np.mean(held) >= 0.9


def test_a_region_for_each_phase_gives_the_total_but_no_interval():
    phases = np.arange(SLICES) // 250
    phases[500:510] = 4
    cycles = np.where(phases == 4, 7e7, 1e7)
    (chosen,) = selections(phased(phases), 5, seeds=1)
    found = estimate_total(chosen, region_totals(chosen, cycles[None]), "cycles")
    assert found.estimate == pytest.approx(1.06e10, rel=1e-4)
    assert found.low is None and "too few" in found.interval_reason


@pytest.mark.parametrize("kind", ["plain", "marked", "piloted"])
def test_few_regions_of_unequal_slices_meet_the_instruction_total(make_profile, kind):
    random = np.random.default_rng(0)
    kernels, lengths = random.integers(6, size=200), np.rint(random.lognormal(12, 1, 200))
    pilot = (1e5 + lengths) * random.lognormal(0, 0.3, 6)[kernels]
    profile = make_profile(kernels, lengths, pilot if kind == "piloted" else None)
    if kind == "plain":
        profile = summarise([Stream("cpu", csr_array((lengths, kernels, np.arange(201))))], None)
        assert profile.plain
    # With a pilot, a handful of regions go by its total instead.
    for regions in (6, 20) if kind == "piloted" else (1, 2, 3, 5, 20):
        for chosen in selections(profile, regions, seeds=5):
            counted = sum(region.multiplier * region.instructions for region in chosen)
            assert counted == pytest.approx(lengths.sum(), rel=0.001)


def test_kernel_launches_are_not_taken_for_intervals_when_their_markers_are_left_out():
    launches = csr_array(np.tile([[1e3, 0], [0, 1e7]], (50, 1)))
    assert not summarise([Stream("gpu", launches)], None).plain


LENGTHS = st.sampled_from([0, 1, 7, 30])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 5), LENGTHS, LENGTHS), max_size=40),
    st.sampled_from([1, 4, 40]),
    st.sampled_from([None, "gpu_ns"]),
)
def test_any_plain_profile_gives_a_sound_selection(slices, limit, metric):
    blocks, *lengths = np.array([(0, 5, 3), *slices]).T
    streams = [
        Stream(name, csr_array((1.0 * counts, blocks, np.arange(len(blocks) + 1))))
        for name, counts in zip(("cpu", "gpu"), lengths, strict=True)
    ]
    (chosen,) = selections(replace(summarise(streams, None), metric=metric), limit, seeds=1)
    assert len({region.first_slice for region in chosen}) == len(chosen) <= limit
    assert sum(region.weight for region in chosen) == pytest.approx(1)
    assert all(region.multiplier > 0 and region.stratum_slices > 0 for region in chosen)
    found = estimate_total(chosen, region_totals(chosen, 1.0 + blocks[None]), "cycles")
    assert found.interval_reason or 0 <= found.low <= found.estimate <= found.high < np.inf
