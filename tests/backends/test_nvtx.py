"""A program built on the real NVTX headers."""

import pytest
from phasepoint.formats.window import read_window
from phasepoint.host.toolchain import read_tool

BACKENDS = ["markers", "nvtx", "valgrind"]


@pytest.fixture(scope="module")
def ranges(compile_with, built, root):
    receipt = built("native/nvtx")[0].parents[1] / "tools/nvtx.json"
    headers = read_tool(receipt).find_cuda("include/nvtx3")
    return compile_with(
        "gcc", "ranges.c", f"-I{headers.parent}", f"-I{root}/native/include", "-ldl"
    )


def window(phasepoint, folder, name, status=0):
    flags = ("--markers", folder / "markers.txt", "--output", folder / "window.json")
    return phasepoint("window", f"--nvtx={name}", *flags, status=status)


def test_each_way_to_open_the_range_passes_begin_and_end(stages, ranges, phasepoint):
    markers, _ = stages.profile([ranges], BACKENDS, "--option=nvtx_range=solve")
    assert markers == ["mark:begin", "mark:inside", "mark:end", "mark:outside"] * 6 + ["EXIT"]
    assert len(stages.time([ranges], BACKENDS[:2], "--option=nvtx_range=solve")) == 25
    window(phasepoint, stages.folder, "solve")
    found = read_window(stages.folder / "window.json")
    assert (found.first_slice, found.last_slice) == (1, 22)


def test_a_range_that_never_opens_is_an_error(stages, ranges, phasepoint):
    stages.profile([ranges], BACKENDS, "--option=nvtx_range=solver")
    said = window(phasepoint, stages.folder, "solver", status=2).stderr
    assert "opened no NVTX range named 'solver'" in said
