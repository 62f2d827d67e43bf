"""Programs built by clang and GCC, on LLVM's and GNU's OpenMP runtimes."""

import pytest

LLVM, GNU = ("clang", "-fopenmp=libomp"), ("gcc", "-fopenmp")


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


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("toolchain", [GNU, LLVM], ids=["gnu", "llvm"])
@pytest.mark.parametrize(
    "form", ["start", "loop-start", "sections-start", "fork-if", "if-false", "teams", "threads"]
)
def test_each_way_into_the_runtime_is_a_marker(stamped, compile_with, form, toolchain, threads):
    if (form, toolchain) == ("fork-if", GNU):
        pytest.skip("only LLVM's runtime has it")
    program = compile_with(toolchain[0], "entry_points.c", toolchain[1], "-O0")
    (process,) = stamped([program, form], "openmp", OMP_NUM_THREADS=threads)
    # GNU's two teams take turns, so each one's parallel region is a marker too.
    each = 3 if (form, toolchain) == ("threads", GNU) else 1
    assert process.markers == process.markers[:each] * 3
    assert all(marker.startswith("entry_points+0x") for marker in process.markers)


@pytest.mark.parametrize("flags", [("-static",), ("-l:libgomp.a",)])
def test_a_static_runtime_is_named_as_the_cause(stages, compile_with, flags):
    command, sources = [compile_with("gcc", "regions.c", "-fopenmp", *flags)], ["markers", "openmp"]
    surveyed = stages.record("survey", command, sources, output="survey.json").stderr
    for said in (surveyed, stages.record("profile", command, sources, status=2).stderr):
        assert "regions links its runtime statically, which hides its OpenMP regions" in said
