"""`phasepoint topology` as typed, over a model GPU behind a stand-in driver, and the real CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from phasepoint.companions.machine.hierarchy import read_hierarchy
from phasepoint.companions.machine.topology.recording import write_recording

KIB, MIB = 2**10, 2**20
DRIVER = """
#include <string.h>
int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlSystemGetDriverVersion(char *text) { strcpy(text, "580"); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(void) { return 0; }
int nvmlDeviceGetName(long gpu, char *name) { strcpy(name, "Model"); return 0; }
int nvmlDeviceGetUUID(void) { return 0; }
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture
def topology(phasepoint, driver, tmp_path):
    """Leaves the probe's argument in `device` and its requests in `requests`."""
    probe, model = tmp_path / "probe", Path(__file__).with_name("model_gpu.py")
    probe.write_text(f'#!/bin/sh\necho $1 > device\ntee requests | "{sys.executable}" "{model}"\n')
    probe.chmod(0o755)
    return lambda *words, **options: phasepoint(
        "topology", *words, "--program", probe, env=driver, cwd=tmp_path, **options
    )


def test_a_card_unlike_the_h100_is_measured_as_it_is(topology, tmp_path):
    topology()
    levels = {level.key: level for level in read_hierarchy(tmp_path / "gpu-topology.json").levels}
    names = ("size", "line_size", "fetch_size", "copies")
    assert {key: tuple(map(level.value, names)) for key, level in levels.items()} == {
        "l1": (48 * KIB, 128, 128, 1),
        "texture": (24 * KIB, 64, 32, 2),
        "readOnly": (24 * KIB, 64, 32, 2),
        "constant.l1": (4 * KIB, 64, 64, 1),
        "constant.l1.5": (32 * KIB, None, 128, 1),
        "l2": (3 * MIB, 64, 32, 1),
        "shared": (96 * KIB, None, None, None),
        "main": (None, None, None, None),
    }
    assert levels["texture"].shared_with == {"l1": False, "readOnly": True, "constant.l1": False}
    # Half of this card's memory is taken, so none may be snatched from its other user.
    assert "fill_memory" not in (tmp_path / "requests").read_text()


def test_mt4gs_flags_choose_the_gpu_and_the_levels(topology, tmp_path):
    topology("-d:1", "-l1", "-ro", "--random")
    rows = (tmp_path / "GPU_Memory_Topology.csv").read_text().splitlines()[4:]
    assert [row.split(";")[0] for row in rows if "N/A" not in row] == [
        "L1_DATA_CACHE",
        "READ-ONLY_CACHE",
    ]
    assert (tmp_path / "device").read_text() == "1\n"
    assert "shuffled=1" in (tmp_path / "requests").read_text()
    memory = json.loads((tmp_path / "Model <GPU>.json").read_text())["memory"]
    assert memory["l1"]["size"]["randomized"]


def test_a_bad_device_is_refused_and_does_not_fall_back(topology, tmp_path):
    assert "GPU 2 was asked for" in topology("-d:2", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["probe"]


def test_a_probe_that_fails_is_reported_and_leaves_no_result(topology, tmp_path):
    (tmp_path / "probe").write_text("#!/bin/sh\necho 'CUDA: out of memory' >&2\nexit 2\n")
    assert "CUDA: out of memory" in topology(status=2).stderr
    assert not list(tmp_path.glob("*.json"))


def test_an_incomplete_recording_is_refused(in_process, recorded, tmp_path):
    recording = recorded("h100-busy")
    del recording.sweeps["l1/fetch"]
    write_recording(tmp_path / "sweeps.json", recording)
    said = in_process("topology", "--sweeps", "sweeps.json", status=2).stderr
    assert "incomplete recording" in said


def test_the_probe_never_resets_the_gpu_and_asks_for_the_largest_l1(root):
    source = "".join(path.read_text() for path in (root / "native/companions/topology").iterdir())
    assert "DeviceReset" not in source and "SetLimit" not in source
    assert "cudaSharedmemCarveoutMaxL1" in source


def test_a_shuffled_chain_visits_each_link_once_out_of_order(root, tmp_path):
    source = """
    #include "chain.hpp"
    int main() {
      for (uint32_t links : {1, 2, 3, 64, 1000}) {
        for (uint32_t i = 0; i < links; ++i) std::cout << Chain{0, links, 64, true, true}.offset(i) / 64 << ' ';
        std::cout << std::endl;
      }
    }"""  # noqa: E501
    command = [
        "g++",
        f"-I{root}/native/companions/topology",
        "-xc++",
        "-",
        "-o",
        tmp_path / "chain",
    ]
    subprocess.run(command, input=source, text=True, check=True)
    lines = subprocess.check_output(tmp_path / "chain", text=True).splitlines()
    orders = [list(map(int, line.split())) for line in lines]
    assert [sorted(order) for order in orders] == [list(range(n)) for n in (1, 2, 3, 64, 1000)]
    assert len({b - a for a, b in zip(orders[-1], orders[-1][1:], strict=False)}) > 500
