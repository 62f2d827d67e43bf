"""A real OpenCL program on PoCL."""

import re
import subprocess
from pathlib import Path

import pytest
from phasepoint.formats.survey import read_survey

LAYER = ["markers", "opencl"]


@pytest.fixture(scope="module")
def kernels(compile_with):
    header = subprocess.run(["gcc", "-E", "-"], input=b"#include <CL/cl.h>", capture_output=True)
    if header.returncode or not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        pytest.skip("needs PoCL and OpenCL's headers (pocl-opencl-icd, ocl-icd-opencl-dev)")
    program = compile_with("gcc", "kernels.c", "-lOpenCL")
    # Fills PoCL's cache, as the pipeline's survey does.
    subprocess.run([program, "1"], check=True)
    return program


def test_every_launch_has_a_marker_a_shape_and_a_device_time(stages, kernels):
    markers, table = stages.profile([kernels, 100], LAYER)
    # The refused launch leaves nothing, and the last is a task.
    assert markers == ["light", "heavy"] * 100 + ["light", "EXIT"]
    shapes = table.sort_values("slice")[["function", "module", "count"]].to_numpy().tolist()
    assert shapes == [
        ["light", "global 64 local 32", 64],
        ["heavy", "global 256 local 32", 192],
    ] * 100 + [["light", "global 1 local 1", 1]]

    gpu_ns = stages.time([kernels, 100], LAYER)["gpu_ns"]
    assert (gpu_ns[:-1] > 0).all()
    assert gpu_ns[1:200:2].median() > 3 * gpu_ns[0:200:2].median()


def test_no_run_waits_for_a_kernel_that_cannot_start_yet(stages, kernels):
    command = [kernels, 50, "gated"]
    markers, _ = stages.profile(command, LAYER, "--timeout=20")
    times = stages.time(command, LAYER, "--timeout=20")
    assert len(markers) == len(times) == 102
    assert (times["gpu_ns"][:-1] > 0).all()


def test_a_run_that_stops_early_still_times_its_last_kernel(stages, kernels):
    stages.profile([kernels, 10], LAYER)
    times = stages.time([kernels, 10], LAYER, "--option=last_slice=5")
    assert times["slice"].tolist() == list(range(6))
    assert (times["gpu_ns"] > 0).all()


def test_a_native_profile_has_both_streams(stages, kernels):
    markers, table = stages.profile([kernels, 200], [*LAYER, "native"])
    assert table.groupby("stream")["slice"].nunique().to_dict() == {"cpu": 402, "gpu": 401}
    heavy = table[table["module"].str.endswith("heavy.so")]
    assert heavy["count"].groupby([markers[at] for at in heavy["slice"]]).sum().idxmax() == "heavy"


def test_a_cpu_device_runs_each_kernel_in_its_own_slice(stages, kernels):
    _, table = stages.profile([kernels, 3], [*LAYER, "valgrind"])
    compiled = table[(table["stream"] == "cpu") & table["module"].str.endswith("heavy.so")]
    counts = compiled.groupby("slice")["count"].sum()
    assert counts[counts > 2000].index.tolist() == [1, 3, 5]


def test_the_survey_finds_opencl(stages, kernels):
    stages.record("survey", [kernels, 2], [*LAYER, "openmp", "mpi"], output="survey.json")
    assert read_survey(stages.folder / "survey.json").markers == "opencl"


def test_a_hang_ends_at_the_time_out_and_names_the_kernel(stages, kernels):
    said = stages.record("profile", [kernels, 1, "hang"], LAYER, "--timeout=2", status=2).stderr
    assert "The last kernel or marker was light." in said
    assert not (stages.folder / "profile").exists()


def test_a_wrapper_that_drops_the_layer_is_an_error(stages, kernels):
    command = ["env", "-u", "OPENCL_LAYERS", kernels, 1]
    assert "recorded nothing" in stages.record("profile", command, LAYER, status=2).stderr


@pytest.mark.usefixtures("kernels")
def test_our_declarations_agree_with_the_real_headers(root, tmp_path):
    header = root / "native/opencl/api.h"
    entries = re.findall(r"using (\w+) = Entry", header.read_text())
    constants = re.findall(r"constexpr int (\w+)", header.read_text())
    assert len(entries) > 10 and len(constants) > 10
    lines = [
        "#define CL_TARGET_OPENCL_VERSION 300",
        "#include <CL/cl_layer.h>",
        f'#include "{header}"',
        *(
            f"static_assert(offsetof(cl_icd_dispatch, cl{name}) == 8 * opencl::{name}::index);"
            for name in entries
        ),
        *(f"static_assert(CL_{name} == opencl::{name});" for name in constants),
    ]
    (tmp_path / "check.cpp").write_text("\n".join(lines))
    subprocess.run(["g++", "-std=c++17", "-fsyntax-only", tmp_path / "check.cpp"], check=True)
