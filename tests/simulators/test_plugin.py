"""A package of someone else's adds a simulator, and nothing of ours is edited."""

import subprocess
import sys
from pathlib import Path

import pytest
from phasepoint.cli import main
from phasepoint.simulators.registry import exports, simulators

TOY = '''
import pandas as pd
from phasepoint.formats.kinds import Count, Rate
from phasepoint.formats.statistics import Measurements
from phasepoint.simulators.base import Boundary, Export, Simulator


class Toy(Simulator):
    """A slice on each line."""

    name = "toy"
    exports = (Export("toy", "txt", (Boundary.INSTRUCTIONS,)),)
    signature = "^toy 1.0"

    def exporter(self, name):
        return self

    def add_arguments(self, parser):
        parser.add_argument("--word", default="run")

    def export(self, regions, args):
        return "".join(f"{args.word} {region.first_slice}\\n" for region in regions)

    def read(self, path, lines):
        rows = [line.split() for line in lines][1:]
        table = pd.DataFrame(rows, columns=["beats", "tempo"], dtype=float)
        return Measurements(path, table, {"beats": Count(), "tempo": Rate(per=("beats",))})
'''


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "toy_simulator.py").write_text(TOY)
    (about := tmp_path / "toy-1.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: toy\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[phasepoint.simulators]\ntoy = toy_simulator:Toy\n")
    monkeypatch.syspath_prepend(tmp_path)
    simulators.cache_clear()
    yield
    simulators.cache_clear()


def test_a_toy_simulator_is_exported_to_and_read(installed, export, choose, capsys):
    choose([2, 5])
    assert export("toy --word go").out == "go 2\ngo 5\n"
    assert exports()["toy"].suffix == "txt"
    Path("toy.out").write_text("toy 1.0\n10 80\n30 40\n")
    assert main(["extrapolate", "--regions=regions.csv", "--measurements=toy.out"]) == 0
    assert capsys.readouterr().out.startswith("beats: 120\ntempo: 50, weighted by beats\n")
    with pytest.raises(SystemExit):
        main(["run", "--help"])
    assert "toy" in capsys.readouterr().out


def test_the_snakefile_can_list_the_exports_without_pandas():
    code = "import sys, phasepoint.simulators.registry as r; print(*r.exports(), *sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "looppoint" in words and "pandas" not in words
