import json
import sys
from pathlib import Path

import pytest
from phasepoint.cli import main
from phasepoint.formats.outcomes import outcome_file, read_outcome
from phasepoint.formats.regions import read_regions
from phasepoint.formats.workload import Workload, write_workload

INTERVAL = 100_000


@pytest.fixture(scope="session")
def sweeps(compile_program):
    return [str(compile_program("sweeps.c")), "8"]


@pytest.fixture(scope="session")
def cold_design(built):
    """A `command` design whose L2 has the bytes that the file `config` gives."""

    def design(config, **settings):
        script = Path(__file__).with_name("cold_simulator.py")
        words = [sys.executable, "-S", script, *built("native/valgrind"), config, INTERVAL]
        words += ["{skip}", "{warmup}", "{instructions}", "{output}", "{program}"]
        command = {"simulator": "command", "command": list(map(str, words))}
        return command | {"largest_cache": "2MiB"} | settings

    return design


class Study:
    """The steps of a study by hand, which is far quicker than through Snakemake."""

    def __init__(self, folder, command, backends):
        self.folder, self.backends = folder, backends
        write_workload(folder / "workload.json", Workload(command, [], {}, str(folder), {}))
        options = [f"--option=interval={INTERVAL}", "--option=observe=--reuse"]
        assert self.record("profile", *options, f"--output={folder}/profile") == 0
        assert main(["signature", f"--profile={folder}/profile", f"--output={folder}"]) == 0
        words = [f"--vectors={folder}/vectors.npz", f"--output={folder}/regions.csv"]
        self.slices = f"--slices={folder}/slices.npz"
        assert main(["choose", *words, self.slices, "--regions=12"]) == 0
        self.regions = read_regions(folder / "regions.csv")

    def record(self, step, *flags, backends=None):
        words = [f"--workload={self.folder}/workload.json", f"--program-log={self.folder}/log"]
        if step != "profile":
            words += [f"--same-as={self.folder}/profile", self.slices]
        return main([step, *words, "--backends", *map(str, backends or self.backends), *flags])

    def capture(self, designs):
        flags = [f"--designs={json.dumps(designs)}", f"--regions={self.folder}/regions.csv"]
        return self.record("capture", *flags, f"--output={self.folder}/captures/list.txt")

    def simulate(self, name, design, place):
        """Returns the outcome, or None if there is none."""
        output = outcome_file(self.folder / name, place)
        flags = [f"--designs={json.dumps({name: design})}", f"--slice={place}", "--region=7"]
        is_model = design["simulator"] == "model"
        if is_model and place != "whole":
            flags.append(f"--capture={self.folder}/captures/captured/{place}")
        backends = self.backends if is_model else self.backends[1:]
        status = self.record("simulate", *flags, f"--output={output}", backends=backends)
        assert status == (0 if output.exists() else 2)
        return None if status else read_outcome(output)


@pytest.fixture(scope="session")
def study(sweeps, built, tmp_path_factory):
    backends = built("native/valgrind", "native/files")
    return Study(tmp_path_factory.mktemp("study"), sweeps, backends)
