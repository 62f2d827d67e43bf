"""What can be checked of the CUPTI back end without a GPU. test_cuda.py has the rest."""

import subprocess
from pathlib import Path

import pytest
from phasepoint.host.toolchain import Tool, read_tool


def test_the_first_prefix_wins_over_a_toolkits_own_cupti(tmp_path):
    wheel, toolkit = tmp_path / "cupti-12.9", tmp_path / "cuda"
    wanted = wheel / "lib/libcupti.so.12"
    stub = toolkit / "targets/x86_64-linux/lib/stubs/libcuda.so"
    for path in (wanted, stub, toolkit / "targets/x86_64-linux/lib/libcupti.so.13"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    kit = Tool("cupti", [str(wheel), str(toolkit)], {})
    assert kit.find_cuda("lib/libcupti.so.*") == wanted
    assert kit.find_cuda("lib/stubs/libcuda.so") == stub


@pytest.fixture(scope="module")
def flush(built, root, tmp_path_factory):
    kit = read_tool(*built("tools/cupti.json"))
    folders = [kit.find_cuda(f"include/{h}").parent for h in ("cupti_sass_metrics.h", "cuda.h")]
    program = tmp_path_factory.mktemp("cupti") / "flush"
    words = ["g++", "-std=c++17", f"-I{root}/native", *(f"-isystem{f}" for f in folders)]
    subprocess.run([*words, Path(__file__).with_name("flush.cpp"), "-o", program], check=True)
    return program


@pytest.mark.parametrize("version", [28, 130000])
def test_names_are_freed_only_where_cupti_leaves_them(flush, version):
    executions, grown_bytes = map(int, subprocess.check_output([flush, str(version)]).split())
    assert executions == 50_000
    assert grown_bytes < 100_000
