from dataclasses import replace

import numpy as np
import pytest
from phasepoint.cli import main
from phasepoint.formats.regions import read_regions
from phasepoint.formats.streams import Stream
from phasepoint.select.profile import summarise
from scipy.sparse import csr_array


@pytest.fixture(scope="session")
def make_profile():
    """A program in which each slice runs one kernel, of one basic block."""

    def make(kernels, lengths, pilots=None):
        counts = csr_array(
            (np.asarray(lengths, dtype=float), np.asarray(kernels), np.arange(len(kernels) + 1))
        )
        profile = summarise([Stream("gpu", counts)], [f"k{kernel}" for kernel in kernels])
        if pilots is None:
            return profile
        return replace(profile, metric="gpu_ns", pilots=np.atleast_2d(pilots).astype(float))

    return make


class Folder:
    """Runs `phasepoint select` in this process, among files given as text."""

    def __init__(self, path, capsys):
        self.path = path
        self.capsys = capsys
        self.stderr = ""

    def write(self, name, lines):
        (self.path / name).write_text("".join(f"{line}\n" for line in lines))

    def write_run(self, name, values, metric="wall_ns"):
        self.write(name, [f"slice,{metric}", *(f"{at},{v}" for at, v in enumerate(values))])

    def run(self, words, status=0):
        try:
            found = main(words.split())
        except SystemExit as stop:
            found = stop.code
        self.stderr = self.capsys.readouterr().err
        assert found == status, self.stderr

    def select(self, words):
        self.run(f"select {words} --output regions.csv")
        return read_regions(self.path / "regions.csv")

    def refuse(self, words):
        self.run(f"select {words} --output refused.csv", status=2)
        assert not (self.path / "refused.csv").exists()
        return self.stderr


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    """Holds a run of 20 steps, each a short slice and a long one."""
    monkeypatch.chdir(tmp_path)
    made = Folder(tmp_path, capsys)
    made.write("cpu.bb", ["T:1:90 :2:10", "T:3:900"] * 20)
    made.write("gpu.bb", ["T:1:5000", "T:2:100"] * 20)
    made.write("markers.txt", ["force", "update"] * 20)
    made.write_run("pilot.csv", [10, 30] * 20)
    return made
