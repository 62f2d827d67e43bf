import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.companions.machine.topology import edges
from phasepoint.companions.machine.topology.edges import Sweep

SIZES = np.arange(1.0, 101) * 1024
quick = settings(max_examples=40, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32 - 1)


def ramp(edge, width):
    return np.clip((SIZES - edge * 1024) / (width * 1024), 0, 1)


@quick
@given(edge=st.integers(10, 70), width=st.integers(1, 25), seed=seeds)
def test_the_foot_of_a_noisy_ramp_is_found_within_a_step(edge, width, seed):
    noise = np.random.default_rng(seed).uniform(0, 0.01, len(SIZES))
    found = edges.find_capacity(Sweep(SIZES, ramp(edge, width) + noise))
    assert found.value == pytest.approx(edge * 1024, abs=1024)
    assert found.confidence > 0.95


@quick
@given(seed=seeds)
def test_noise_alone_has_no_edge(seed):
    noise = Sweep(SIZES, np.random.default_rng(seed).uniform(0, 1, len(SIZES)))
    assert edges.find_capacity(noise).value is None
    assert edges.find_fetch_size(noise).value is None


def test_spikes_lower_the_confidence_and_leave_the_edge():
    calm = ramp(60, 10)
    spiked = calm.copy()
    spiked[[7, 20, 33]] = 0.9
    clean, found = (edges.find_capacity(Sweep(SIZES, y)) for y in (calm, spiked))
    assert found.value == clean.value == 60 * 1024
    assert found.confidence < clean.confidence - 0.1


def test_a_repeat_replaces_a_disturbed_point():
    sweep = Sweep.of([(2, [0.9]), (1, [0.0]), (2, [0.1])], max)
    assert sweep.points() == [(1, 0), (2, 0.1)]


def test_a_sweep_that_never_misses_gives_a_lower_bound():
    found = edges.find_capacity(Sweep(SIZES, np.zeros_like(SIZES)))
    assert (found.value, found.at_least) == (100 * 1024, True)


def test_a_sweep_that_always_misses_gives_nothing():
    assert edges.find_capacity(Sweep(SIZES, np.ones_like(SIZES))).value is None


@pytest.mark.parametrize(
    ("capacities", "line"),
    [
        ({32: 100, 64: 100, 128: 200, 256: 400}, 64),
        ({32: 100, 64: 101, 128: 99}, None),
        ({32: 100, 64: 135, 128: 150}, None),
        ({32: 100}, None),
    ],
)
def test_the_line_is_the_last_stride_before_capacity_doubles(capacities, line):
    assert edges.find_line_size(capacities).value == line
