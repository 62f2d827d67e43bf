"""A real SYCL program on DPC++'s CPU device. DPC++ is too large for CI."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from phasepoint.pipeline.plan import survey_backends

CPU = {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"}


@pytest.fixture(scope="module")
def dpcpp():
    if not (compiler := shutil.which("icpx")):
        pytest.skip("icpx is not on the PATH")
    return Path(compiler).parents[1]


@pytest.mark.parametrize("markers", ["opencl", "sycl"])
def test_both_hooks_see_every_launch(
    markers, dpcpp, compile_with, snakemake, load_profile, tmp_path
):
    program = compile_with("icpx", "kernels.cpp", "-fsycl", f"-Wl,-rpath,{dpcpp}/lib")
    workload = {"command": [str(program)], "environment": CPU, "cpu_profiler": "none"}
    config = {"workloads": {"w": workload | {"markers": markers}}, "tools": {"dpcpp": str(dpcpp)}}
    snakemake(tmp_path, "results/w/timing/run1.csv", config=config)

    names, table = load_profile(tmp_path / "results/w")
    assert [name[-5:] for name in names] == ["light", "heavy"] * 100 + ["EXIT"]
    assert table.sort_values("slice")["count"].tolist() == [64, 4096] * 100
    gpu_ns = pd.read_csv(tmp_path / "results/w/timing/run1.csv")["gpu_ns"]
    assert gpu_ns[1:200:2].median() > 3 * gpu_ns[0:200:2].median() > 0


def test_the_survey_finds_launches_that_pass_no_opencl_layer(dpcpp, compile_with, stages):
    program = compile_with("icpx", "kernels.cpp", "-fsycl", f"-Wl,-rpath,{dpcpp}/lib")
    sources = [name for name in survey_backends() if name != "opencl"]
    said = stages.record("survey", [program], sources, output="survey.json", env=CPU).stderr
    assert "has 200 SYCL launches" in said
