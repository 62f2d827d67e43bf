"""Vendors' kits, which only a user has. PHASEPOINT_TEST_CONFIG can name them under `tools`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from phasepoint.backends import pin
from phasepoint.backends.base import Launch
from phasepoint.backends.kits import KITS, kit_folder
from phasepoint.backends.nvbit import NVBit
from phasepoint.formats.workload import Workload, write_workload
from phasepoint.host.toolchain import Tool, read_tools
from phasepoint.record.receipts import write_receipt
from phasepoint.support.errors import InputError


def require(kit, tools_config):
    if kit not in yaml.safe_load(tools_config.read_text()).get("tools", {}):
        pytest.skip(f"the test config has no tools.{kit}")


def symbols(*words):
    return subprocess.run(["nm", *words], capture_output=True, text=True, check=True).stdout


def test_a_kit_that_is_not_configured_stops_the_pipeline_with_the_fix(snakemake, tmp_path):
    workload = {"command": "true", "markers": "cuda", "gpu_profiler": "nvbit"}
    config = {"workloads": {"w": workload}, "tools": {"nvbit": []}}
    said = snakemake(tmp_path, "results/w/vectors.npz", "-n", config=config, status=2).stderr
    assert "tools.nvbit is not set. Get NVBit from" in said


@pytest.mark.parametrize("name", KITS)
def test_a_folder_that_is_not_the_kit_is_refused(name, tmp_path):
    with pytest.raises(InputError, match=f"is not the kit.*holds {KITS[name].header}"):
        kit_folder(Tool(name, [str(tmp_path)], {}))


def test_nvbit_is_attached_by_injection_and_never_by_a_path_that_a_shell_would_expand(tmp_path):
    launch = Launch(tmp_path, True, {}, {"PATH": "/bin"})
    NVBit(tmp_path).wrap(launch)
    assert launch.variables["CUDA_INJECTION64_PATH"].endswith("libphasepoint_nvbit.so")
    assert "LD_PRELOAD" not in launch.variables
    with pytest.raises(InputError, match="without quotes"):
        NVBit(tmp_path / "run(2)").wrap(launch)


def test_nvbits_release_is_read_from_its_header(tmp_path):
    (tmp_path / "core").mkdir()
    (tmp_path / "core/nvbit.h").write_text('#define NVBIT_VERSION "1.5.5"\n')
    assert NVBit.versions({"nvbit": Tool("nvbit", [str(tmp_path)], {})}) == {"nvbit": "1.5.5"}


@pytest.fixture(scope="module")
def driver_525(compile_program):
    """An environment in which NVML is a stand-in."""
    source = Path(__file__).parent / "programs/nvml_525.c"
    folder = compile_program(source, "-shared", "-fPIC", output="libnvidia-ml.so.1").parent
    return {**os.environ, "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


@pytest.mark.parametrize(
    ("limit", "warned"), [("510.85", True), ("525.xx", False), ("1000.xx", False), (None, False)]
)
def test_a_hang_under_nvbit_names_the_versions_and_a_newer_driver_is_warned_of_first(
    phasepoint, driver_525, tmp_path, limit, warned
):
    backend = tmp_path / "nvbit"
    backend.mkdir()
    write_receipt(backend, "nvbit", {"nvbit": "1.5.5"})
    if limit:
        (backend / "README.md").write_text(f"* CUDA driver version: <= {limit}\n")
    write_workload(tmp_path / "w.json", Workload(["sleep", "60"], [], {}, str(tmp_path), {}))
    said = phasepoint(
        *("profile", "--workload", tmp_path / "w.json", "--backends", backend, "--timeout=0.2"),
        *("--program-log", tmp_path / "log", "--output", tmp_path / "profile"),
        status=2,
        env=driver_525,
    ).stderr
    assert said.startswith("warning: This NVBit kit supports drivers up to 510,") == warned
    assert "nvbit 1.5.5, NVIDIA driver 525.60.13" in said
    assert not (tmp_path / "profile").exists()


def test_the_nvbit_tool_builds_and_exports_its_callbacks(built, tools_config):
    require("nvbit", tools_config)
    (folder,) = built("native/nvbit")
    assert "T nvbit_at_cuda_event" in symbols("-D", folder / "libphasepoint_nvbit.so")


def test_the_pin_tool_compiles_against_the_kit(built, tools_config, tmp_path):
    require("pin", tools_config)
    tools = read_tools(built("tools/compiler.json", "tools/pin.json"))
    assert "T main" in symbols(pin.make(tools, tmp_path, "tool.o"))


def test_visible_gpus_are_those_that_cuda_would_use(driver_525):
    script = """
import os, sys
from phasepoint.host.gpu_sensors import open_sensors
for os.environ["CUDA_VISIBLE_DEVICES"] in sys.argv[1:]:
    print([sensor.name for sensor in open_sensors() if not sensor.read().busy])
"""
    cases = {"1,0": ["T2", "T1"], "": [], "0,-1,1": ["T1"], "GPU-a2": ["T2"], "GPU-a": [], "2": []}
    said = subprocess.check_output(
        [sys.executable, "-c", script, *cases], env=driver_525, text=True
    )
    assert said.splitlines() == list(map(str, cases.values()))
