"""Vendors' kits, which only a user has. PHASEPOINT_TEST_CONFIG can name them under `tools`."""

import subprocess

import pytest
import yaml
from phasepoint.core.errors import InputError
from phasepoint.core.toolchain import Tool, read_tools
from phasepoint.recording.backends import pin
from phasepoint.recording.backends.base import Launch
from phasepoint.recording.backends.kits import KITS, kit_folder
from phasepoint.recording.backends.nvbit import NVBit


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


def test_the_nvbit_tool_builds_and_exports_its_callbacks(built, tools_config):
    require("nvbit", tools_config)
    (folder,) = built("native/nvbit")
    assert "T nvbit_at_cuda_event" in symbols("-D", folder / "libphasepoint_nvbit.so")


def test_the_pin_tool_compiles_against_the_kit(built, tools_config, tmp_path):
    require("pin", tools_config)
    tools = read_tools(built("tools/compiler.json", "tools/pin.json"))
    assert "T main" in symbols(pin.make(tools, tmp_path, "tool.o"))
