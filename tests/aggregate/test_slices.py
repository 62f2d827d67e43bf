"""GPU blocks, by example and by property."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.aggregate.columns import gpu_columns

quick = settings(max_examples=50, derandomize=True, deadline=None)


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
