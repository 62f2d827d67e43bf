"""Laying one rank's slices alongside the first rank's, and choosing among marker sources."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.aggregate.ranks import align
from phasepoint.record.survey import choose


def aligned(keys, ns, first_keys, first_ns):
    return align(list(keys), np.array(ns), list(first_keys), np.array(first_ns)).tolist()


def test_work_that_only_the_first_rank_does_shifts_nothing():
    assert aligned("abab", [1, 2, 3, 4], "iabiab", [50, 60, 70, 80, 90, 99]) == [1, 2, 4, 5]


def test_other_markers_fall_by_time_between_the_shared_ones():
    # This rank started 1000 later and runs at half the speed.
    first = ("SxxxS", [0, 10, 20, 30, 40])
    assert aligned("SppSp", [1000, 1010, 1050, 1080, 1090], *first) == [0, 1, 3, 4, 5]


def test_ranks_that_share_no_marker_are_placed_by_time_alone():
    assert aligned("ppp", [5, 25, 99], "xxx", [10, 20, 30]) == [0, 2, 3]


runs = st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 1000)), min_size=1, max_size=30)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(runs, runs)
def test_every_marker_gets_a_slice_and_equal_ranks_pair_exactly(own, first):
    keys, steps = zip(*own, strict=True)
    first_keys, first_steps = zip(*first, strict=True)
    slices = aligned(keys, np.cumsum(steps), first_keys, np.cumsum(first_steps))
    assert all(0 <= number <= len(first) for number in slices)
    assert aligned(keys, np.cumsum(steps), keys, range(len(keys))) == list(range(len(keys)))


@pytest.mark.parametrize(
    ("seen", "chosen"),
    [
        ({"openmp": 2, "mpi": 900}, "mpi"),
        ({"openmp": 9000, "mpi": 900}, "openmp"),
        ({"opencl": 5, "openmp": 9000, "mpi": 900}, "opencl"),
        ({}, "none"),
    ],
)
def test_the_survey_prefers_launches_and_then_the_finer_cut(seen, chosen):
    assert choose(seen) == chosen
