"""Programs whose threads meet at barriers, on GNU's and LLVM's runtimes and on POSIX threads."""

import numpy as np
import pytest
from phasepoint.formats.barriers import locate_barriers
from phasepoint.formats.markers import is_launch, split_barrier
from phasepoint.support.errors import InputError

LLVM, GNU = ("clang", "-fopenmp=libomp"), ("gcc", "-fopenmp")
GNU_ON_LLVM = ("gcc", "-fopenmp", "-l:libomp.so.5")


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("toolchain", [GNU, LLVM, GNU_ON_LLVM], ids=["gnu", "llvm", "mixed"])
def test_each_meeting_of_the_outer_team_is_one_marker(stamped, compile_with, toolchain, threads):
    if toolchain == GNU_ON_LLVM:
        compile_with(LLVM[0], "barriers.c", LLVM[1])  # skips where there is no such runtime
    program = compile_with(toolchain[0], "barriers.c", *toolchain[1:])
    # As in a survey, which attaches both.
    sources = ("openmp", "barriers")
    (process,) = stamped([program, "constructs", "50"], *sources, OMP_NUM_THREADS=threads)
    *barriers, region = process.markers
    assert barriers == barriers[:5] * 50 and len(set(barriers)) == 5
    assert all(split_barrier(marker) and not is_launch(marker) for marker in barriers)
    assert region.startswith("barriers+0x")


@pytest.mark.parametrize(("form", "each"), [("constructs", 5), ("threads", 2)])
def test_a_slice_holds_all_threads_work_under_valgrind(stages, compile_with, form, each):
    command = [compile_with(GNU[0], "barriers.c", GNU[1]), form, 6]
    markers, table = stages.profile(command, ["markers", "barriers", "valgrind"])
    for function, first in (("light", 0), ("heavy", 1)):
        counts = table[table["function"] == function].groupby("slice")["count"].sum()
        assert counts.index.tolist() == list(range(first, 6 * each, each))
        assert counts.nunique() == 1
    assert len(stages.time(command, ["markers", "barriers"])) == len(markers)

    # Two threads call the function at each barrier. The nested team is one thread.
    located = locate_barriers(stages.folder / "regions.csv", {0: (markers[0], 3), 1: ("EXIT", 1)})
    calls = 2 * (2 * 2 + 1) if form == "threads" else 2 * (3 * 2 + 1) + 2
    assert located == {0: (split_barrier(markers[0])[1], calls), 1: ("EXIT", 1)}
    with pytest.raises(InputError, match="beside that profile"):
        locate_barriers(stages.folder / "copy/regions.csv", {0: (markers[0], 3)})


def test_millions_of_barriers_give_few_slices_and_the_same_in_each_run(stamped, compile_with):
    command = [compile_with(GNU[0], "barriers.c", GNU[1]), "bare", "1000000"]
    (one,), (other,) = (stamped(command, "barriers") for _ in range(2))
    assert 8192 < len(one.markers) < 45_000
    assert one.markers == other.markers
    assert np.array_equal(one.stamps["launch"], other.stamps["launch"])
    # The team of two passes 1,998 barriers, and every 256th ends a slice.
    assert np.diff(one.stamps["launch"][-8:-1].astype(int)).tolist() == [2 * 256] * 6
