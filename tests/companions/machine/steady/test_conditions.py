import json
import os
import subprocess
import sys
from dataclasses import asdict, replace

import pytest
from phasepoint.host.conditions import Conditions, GpuConditions, SteadyRun, describe, doubts

GPU = GpuConditions(0, "H100", 0, 50, 1980, 1980, 1980, 2619, 0, [])
CALM = Conditions(10, [2, 3], 16, "off", ["performance"], [], 0.01, 0.3, 0, 0, [GPU])
# Two GPUs: 0 is idle, and 1 runs hot at a falling clock beside another process.
NVML = r"""
#include <stdio.h>
static unsigned megahertz = 2000;
int nvmlInitWithFlags() { return 0; }
int nvmlSystemGetDriverVersion(char *s) { return !sprintf(s, "580"); }
int nvmlDeviceGetCount_v2(unsigned *n) { *n = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, long *gpu) { *gpu = i; return 0; }
int nvmlDeviceGetName(long gpu, char *s, int n) { return !sprintf(s, "Model"); }
int nvmlDeviceGetUUID(long gpu, char *s, int n) { return !sprintf(s, "GPU-%ldabc", gpu); }
int nvmlDeviceGetUtilizationRates(long gpu, unsigned *use) { *use = 90 * gpu; return 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(long gpu, long *r) { *r = gpu ? 0x40 : 1; return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, unsigned *n, void *list) {
  return (*n = gpu) && !list ? 7 : 0;
}
int nvmlDeviceGetClockInfo(long gpu, int clock, unsigned *mhz) {
  *mhz = gpu && clock == 1 ? megahertz -= 200 : 300;
  return 0;
}
"""


def spin(seconds):
    return [sys.executable, "-c", f"import time\nwhile time.process_time() < {seconds}: pass"]


def conditions_of(command, launcher, **options):
    with SteadyRun(launcher, **options) as steady:
        subprocess.run(steady.wrap(command), check=True)
    return steady.conditions


def test_a_calm_run_raises_no_doubt_and_survives_json():
    assert doubts([CALM, CALM]) == doubts([]) == []
    assert Conditions.from_json(json.loads(json.dumps(asdict(CALM)))) == CALM
    assert ("GPU 0 clock", "1980 MHz, not throttled") in describe([CALM])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"other_load": 0.9}, "0.9 of the timed CPUs, in 1 of 2 runs"),
        ({"other_load_elsewhere": 12}, "12.0 of the machine's other CPUs"),
        ({"stolen_load": 0.2}, "withheld up to 10%"),
        ({"problems": ["could not turn turbo off: no permission"]}, "no permission"),
        ({"gpus": [replace(GPU, sm_mhz_min=1500, sm_mhz_max=1500)]}, "between 1500 and 1980 MHz"),
    ],
)
def test_each_trouble_gets_one_sentence(change, expected):
    [sentence] = doubts([CALM, replace(CALM, **change)])
    assert expected in sentence


def test_the_settings_in_force_during_the_run_are_recorded(launcher, machine):
    as_found = conditions_of(["true"], launcher)
    assert as_found.turbo == "on" and "schedutil" in as_found.governors
    assert "Turbo was on" in doubts([as_found])[0] and "schedutil" in doubts([as_found])[1]
    tuned = conditions_of(["true"], launcher, cores=1, tune=True)
    assert (tuned.turbo, tuned.governors, len(tuned.cpus)) == ("off", ["performance"], 1)
    assert machine.state() == machine.original


def test_throttling_counts_from_the_start_of_the_run(launcher, machine):
    counter = f"cpu{machine.cpus[0]}/thermal_throttle/core_throttle_count"
    machine.write(counter, 40)
    conditions = conditions_of(["sh", "-c", f"echo 43 > {machine.cpu_folder / counter}"], launcher)
    assert conditions.cpu_throttle_events == 3


def test_a_rival_on_the_same_cpu_is_noticed(launcher):
    with subprocess.Popen([launcher, "--cores=1", "--", *spin(30)]) as rival:
        conditions = conditions_of(spin(0.4), launcher, cores=1)
        rival.kill()
    assert conditions.other_load > 0.3
    assert any("Other programs used" in sentence for sentence in doubts([conditions]))


@pytest.mark.parametrize(("visible", "count"), [("0,1", 3), ("GPU-1a", 3), ("0", 0)])
def test_only_a_visible_busy_gpu_is_judged(launcher, tmp_path, visible, count):
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libnvidia-ml.so.1"]
    subprocess.run(command, input=NVML, text=True, check=True)
    script = f"""
import pathlib, subprocess
from phasepoint.host.conditions import SteadyRun, doubts
with SteadyRun(pathlib.Path("{launcher}"), gpu=True) as steady:
    subprocess.run(steady.wrap(["sleep", "0.9"]))
print(*doubts([steady.conditions]), sep="\\n")
"""
    variables = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": visible}
    said = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    expected = ["GPU 1 was throttled (temperature)", "GPU 1's clock moved", "GPU 1 was shared"]
    assert [phrase for phrase in expected if phrase in said] == expected[:count]
    assert "GPU 0" not in said
