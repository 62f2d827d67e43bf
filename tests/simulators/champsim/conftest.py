import json
import os
from pathlib import Path

import numpy as np
import pytest
from phasepoint.cli import main
from phasepoint.formats.outcomes import outcome_file, read_outcome
from phasepoint.formats.regions import Region, write_regions
from phasepoint.formats.workload import Workload, write_workload
from phasepoint.simulators.champsim.records import read_trace


class Steps:
    """A study by hand, which is far quicker than through Snakemake."""

    def __init__(self, folder, backends, interval, command=("true",), trace=None, **settings):
        self.folder, self.interval = folder, interval
        self.design = {"simulator": "champsim", "binary": "/bin/false", **settings}
        workload = Workload(list(map(str, command)), [], {}, str(folder), {})
        write_workload(folder / "workload.json", workload)
        self.shared = [f"--workload={folder}/workload.json", f"--program-log={folder}/log"]
        self.shared += ["--backends", *map(str, backends), *([f"--trace={trace}"] if trace else [])]
        self.later = [f"--{'profile' if trace else 'same-as'}={folder}/profile"]
        self.later += [f"--slices={folder}/profile/slices.npz"]

    def _run(self, step, *flags, **settings):
        designs = json.dumps({"ours": self.design | settings})
        return main([step, *self.shared, f"--designs={designs}", *flags])

    def profile(self):
        flags = [f"--interval={self.interval}", f"--output={self.folder}/profile"]
        return self._run("simulator-profile", *flags, "--made-from=anything")

    def capture(self, *slices):
        regions = [Region(n, at, at, 1 / len(slices), 1) for n, at in enumerate(slices)]
        flags = [f"--output={self.folder}/captures/list.txt"]
        if regions:
            write_regions(self.folder / "regions.csv", regions)
            flags.append(f"--regions={self.folder}/regions.csv")
        assert self._run("capture", *self.later, *flags) == 0
        return self.folder / "captures/captured"

    def simulate(self, place, **settings):
        """Returns the outcome, or None if there is none."""
        output = outcome_file(self.folder / "ours", place)
        flags = [f"--slice={place}", "--region=7", f"--output={output}"]
        if (capture := self.folder / f"captures/captured/{place}").exists():
            flags.append(f"--capture={capture}")
        status = self._run("simulate", *self.later, *flags, **settings)
        assert status == (0 if output.exists() else 2)
        return None if status else read_outcome(output)


@pytest.fixture
def steps(built, tmp_path):
    def make(interval, **options):
        names = ["native/files"] + ["native/valgrind"] * ("command" in options)
        return Steps(tmp_path, built(*names), interval, **options)

    return make


@pytest.fixture(scope="session")
def load():
    return lambda path: np.concatenate(list(read_trace(path)))


@pytest.fixture(scope="session")
def static_sweeps(compile_program):
    """With the C library at known addresses, for its variety of instructions."""
    return compile_program("sweeps.c", "-static")


@pytest.fixture(scope="session")
def traced(static_sweeps, built, tmp_path_factory):
    """A study of a script that ends by becoming the program."""
    command = ["sh", "-c", 'true | true; exec "$0" 1', static_sweeps]
    backends = built("native/valgrind", "native/files")
    study = Steps(tmp_path_factory.mktemp("traced"), backends, 30_000, command, warmup=40_000)
    assert study.profile() == 0
    return study


@pytest.fixture(scope="session")
def whole_trace(traced):
    return traced.capture() / "whole"


@pytest.fixture(scope="session")
def champsim():
    if not (binary := os.environ.get("PHASEPOINT_TEST_CHAMPSIM")):
        pytest.skip("PHASEPOINT_TEST_CHAMPSIM does not name a ChampSim binary for one core")
    return Path(binary).absolute()
