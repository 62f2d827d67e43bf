"""A long run is thinned before regions are chosen. Here "long" is made short, to be quick."""

from dataclasses import replace

import numpy as np
import pytest
from phasepoint.formats.streams import Stream
from phasepoint.select.profile import summarise
from phasepoint.select.sample import describe_regions
from phasepoint.select.stratified import Selector
from phasepoint.select.thinning import thin
from scipy.sparse import csr_array

SLICES, KEPT, CHECKPOINT = 40_000, 2048, 12_345


def long_run(kernels):
    """A loop of kernels, with a rare one and one slice that is as long as 200 others."""
    random = np.random.default_rng(kernels)
    which = np.arange(SLICES) % kernels
    which[[7_000, 23_000]] = kernels
    counts = np.rint(1e4 * random.lognormal(0, 1, kernels + 1))[which]
    counts[CHECKPOINT] = counts.sum() // 200
    usual = counts * random.lognormal(0, 0.5, kernels + 1)[which]
    pilot, scored = usual * random.normal(1, 0.01, (2, SLICES))
    stream = Stream("gpu", csr_array((counts, which, np.arange(SLICES + 1))))
    profile = summarise([stream], [f"k{kernel}" for kernel in which])
    return replace(profile, metric="gpu_ns", pilots=pilot[None]), which, scored


def test_the_weights_keep_each_markers_total_and_no_long_slice_is_lost():
    profile, which, _ = long_run(12)
    thinned = thin(profile, KEPT)
    kept, pilot = thinned.slices, profile.pilots[0]
    assert len(kept) < 1.5 * KEPT and thinned.weights[kept == CHECKPOINT] == pytest.approx([1])
    totals = np.bincount(which[kept], thinned.weights * pilot[kept])
    assert totals == pytest.approx(np.bincount(which, pilot), rel=1e-5)
    assert np.array_equal(thinned.spread(which[kept]), which)


@pytest.mark.parametrize(("kernels", "several_slices"), [(12, False), (150, True)])
def test_regions_of_the_sample_stand_for_the_whole_run(kernels, several_slices):
    profile, _, scored = long_run(kernels)
    selector = Selector(profile, 25, KEPT)
    sample = selector.choose(selector.plan(25), seed=0)
    regions = describe_regions(sample, profile)
    assert any(region.slices > 1 for region in regions) == several_slices
    estimate = sum(region.multiplier * scored[region.rows].sum() for region in regions)
    assert estimate == pytest.approx(scored.sum(), rel=0.01)
    assert sum(region.stratum_slices for region in regions) == SLICES
    # The interval compares each region with this, so it must be that of the region alone.
    assert np.median([r.expected / r.pilot for r in regions]) == pytest.approx(1, abs=0.05)
