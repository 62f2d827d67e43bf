"""Every test here changes a sysfs tree of its own making, never the machine's."""

import os
import time

import pytest

CPUS = sorted(os.sched_getaffinity(0))


class Machine:
    def __init__(self, folder):
        self.cpus = CPUS
        self.cpu_folder = folder / "sys/devices/system/cpu"
        self.journal = folder / "state/journal"
        self.variables = {
            "PHASEPOINT_SYSFS": str(folder / "sys"),
            "PHASEPOINT_STEADY_JOURNAL": str(self.journal),
        }
        self.write("intel_pstate/no_turbo", "0")
        # Unlike each other, so that writing one default back to all of them would show.
        for cpu, name in zip(CPUS, ["schedutil", *["ondemand"] * len(CPUS)], strict=False):
            self.write(f"cpu{cpu}/cpufreq/scaling_governor", name)
        self.original = self.state()
        self.tuned = {name: "1" if "turbo" in name else "performance" for name in self.original}

    def write(self, name, value):
        (self.cpu_folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.cpu_folder / name).write_text(f"{value}\n")

    def state(self):
        files = (path for path in self.cpu_folder.rglob("*") if path.is_file())
        return {str(f.relative_to(self.cpu_folder)): f.read_text().strip() for f in files}

    def wait_until_tuned(self):
        deadline = time.monotonic() + 20
        while self.state() != self.tuned:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    for name, value in machine.variables.items():
        monkeypatch.setenv(name, value)
    return machine


@pytest.fixture(scope="session")
def launcher(built):
    return built("machine/steady")[0]
