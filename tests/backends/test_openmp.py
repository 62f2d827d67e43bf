"""A program built by clang, on LLVM's OpenMP runtime."""


def test_each_outermost_region_is_a_slice_natively_and_under_valgrind(stages, compile_with):
    program = compile_with(
        "clang", "regions.c", "-fopenmp=libomp", "-fno-unroll-loops", "-gdwarf-4"
    )
    markers, table = stages.profile([program], ["markers", "openmp", "valgrind"])
    small, large = markers[:2]
    assert small != large
    assert markers == [small, large] * 5 + ["EXIT"]
    assert not table["module"].str.contains("libomp").any()
    own = table[table["module"] == str(program)].groupby("slice")["count"].sum()
    # Two threads, 100,000 iterations each.
    assert own[own > 2 * 100_000].index.tolist() == [1, 3, 5, 7, 9]
    assert len(stages.time([program], ["markers", "openmp"])) == 11
