"""Matching and GPU blocks, by example and by property."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.aggregate.columns import gpu_columns
from phasepoint.aggregate.match import partners
from phasepoint.support.errors import InputError

quick = settings(max_examples=50, derandomize=True, deadline=None)
sequences = st.lists(st.sampled_from("abc"), min_size=1, max_size=40)


@quick
@given(sequences, st.randoms(use_true_random=False))
def test_any_reordering_pairs_each_call_with_the_same_call(profiled, random):
    timed = random.sample(profiled, len(profiled))
    slices = partners(profiled, timed, whole=True).tolist()
    assert [profiled[number] for number in slices] == timed
    for marker in set(timed):
        own = [number for number in slices if profiled[number] == marker]
        assert own == sorted(set(own))


@quick
@given(sequences, st.data())
def test_one_call_more_or_fewer_is_always_refused(markers, data):
    shorter = list(markers)
    del shorter[data.draw(st.integers(0, len(markers) - 1))]
    for profiled, timed in ((markers, shorter), (shorter, markers)):
        with pytest.raises(InputError, match="has no partner"):
            partners(profiled, timed, whole=True)


@quick
@given(
    st.lists(st.tuples(st.sampled_from("fg"), st.integers(0, 20), st.integers(1, 9)), min_size=1)
)
def test_gpu_runs_split_into_disjoint_blocks_that_lose_nothing(runs):
    blocks = pd.DataFrame(runs, columns=["function", "offset", "instructions"])
    blocks = blocks.assign(
        rank=0, module="m", offset=16 * blocks["offset"], bytes=16 * blocks["instructions"]
    )
    table, sizes = gpu_columns(blocks)
    assert sizes.sum(axis=1).tolist() == blocks["instructions"].tolist()
    for _, own in table.groupby("function"):
        ends = (own["offset"] + 16 * own["instructions"]).to_numpy()
        assert np.all(ends[:-1] <= own["offset"].to_numpy()[1:])
