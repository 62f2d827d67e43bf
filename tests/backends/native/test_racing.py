"""Markers for threads that race must leave slices whose lengths repeat."""

import numpy as np
from phasepoint.backends.native.trials import Trial, choose_markers
from phasepoint.formats.survey import Site

SECONDS = 10


def chosen(*passes_s, shared):
    """Each site's stride, by its number. The counts are read every millisecond."""
    readings, growth = np.arange(1000 * SECONDS + 1), {}
    for number, times in enumerate(passes_s):
        at, counts = np.unique(np.ceil(1000 * times).astype(int).clip(1), return_counts=True)
        growth[number] = at, np.cumsum(counts)
    sites = [Site("work.so", number, number, "", 0) for number in growth]
    trial = Trial(1e6 * readings, growth)
    found, _ = choose_markers(sites, trial, np.zeros(0), 2e9 * SECONDS, 2, shared)
    return {site.offset: site.stride for site in found}


def at_random(count, start=0, end=SECONDS):
    return np.random.default_rng(count).uniform(start, end, count)


def test_a_slice_holds_several_passes_only_if_threads_race():
    assert chosen(at_random(2500), shared=[]) == {0: 1}
    assert chosen(at_random(2500), shared=["work.so"])[0] >= 8


def test_passes_that_come_at_once_count_as_one():
    assert chosen(np.repeat(at_random(1000), 32), shared=["work.so"])[0] >= 8 * 32


def test_bursts_are_seen_where_every_reading_has_some():
    assert chosen(np.repeat(at_random(30_000), 32), shared=["work.so"])[0] >= 8 * 32


def test_a_second_marker_is_taken_only_for_another_phase():
    assert len(chosen(at_random(2500), at_random(3000), shared=["work.so"])) == 1
    assert len(chosen(at_random(1200, end=5), at_random(1500, start=5), shared=["work.so"])) == 2
