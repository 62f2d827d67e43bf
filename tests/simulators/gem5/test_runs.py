"""Studies in a real gem5, which PHASEPOINT_TEST_GEM5 names. They take a few minutes."""

import csv
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from phasepoint.formats.regions import read_regions

VISIT_REGIONS = """
import json, sys
import m5
from gem5.resources.looppoint import LooppointCsvLoader
sys.dont_write_bytecode = True
sys.path.append(sys.argv[1])
from inside import bare
from inside.simulation import Simulation

regions = LooppointCsvLoader(sys.argv[2])
board = bare.board(2, "64MiB", traced=False)
regions.setup_processor(board.get_processor())
simulation = Simulation(board, sys.argv[3:], ["OMP_NUM_THREADS"], [])
simulation.instantiate()
found = []
while m5.simulate().getCause() == "simpoint starting point found":
    pair = regions.get_current_pair()
    found.append([int(pair.get_pc()), int(pair.get_count())])
print(json.dumps(found))
"""


@pytest.fixture(scope="session")
def gem5():
    if not (binary := os.environ.get("PHASEPOINT_TEST_GEM5")):
        pytest.skip("PHASEPOINT_TEST_GEM5 does not name a gem5.opt for x86-64")
    return str(Path(binary).absolute())


@pytest.fixture
def run(gem5, phasepoint, shared_tools, tmp_path):
    def run_(designs, *words, **options):
        common = {"simulator": "gem5", "binary": gem5, "memory": "32MiB"}
        config = yaml.safe_load(shared_tools.read_text())
        config["designs"] = {name: common | design for name, design in designs.items()}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return phasepoint("run", "app", "--cores=1", *words, cwd=tmp_path, **options).stderr

    return run_


def errors_of_starts(results, metric):
    """Each simulated region against the same slice of the whole run."""
    (whole,) = results.glob("designs/simulations/*/whole.files/slices.csv")
    rows = list(csv.DictReader(whole.read_text().splitlines()))
    return [
        json.loads(path.read_text())["counts"][metric] / float(rows[int(path.stem)][metric]) - 1
        for path in whole.parent.parent.glob("[0-9]*.json")
    ]


def test_a_program_finds_its_files_and_input_as_it_left_them(run, compile_program, root, tmp_path):
    (tmp_path / "crash.py").write_text("import os; os.abort()")
    (tmp_path / "log").write_text("the user's")
    (tmp_path / "numbers").write_text("".join(f"{n:07}\n" for n in range(80)))
    mine = {"script": str(root / "examples/gem5_board.py"), "largest_cache": "1MiB"}
    mine |= {"arguments": ["64"], "max_warmup": 200_000, "statistics": ["dram.readBursts"]}
    words = ["--target=designs", "--interval=100000", "--regions=4", "--env=GIVEN=1"]
    command = ["--", compile_program("keeps_files.c")]
    with (tmp_path / "numbers").open() as numbers:
        run({"mine": mine}, *words, "--validate", *command, stdin=numbers)
    results = tmp_path / "results/app"
    assert list(results.glob("designs/captures/*/captured/*/checkpoint"))
    assert errors_of_starts(results, "operations") == pytest.approx([0] * 4, abs=1e-3)
    assert errors_of_starts(results, "cycles") == pytest.approx([0] * 4, abs=0.03)
    assert (tmp_path / "log").read_text() == "the user's" and not (tmp_path / "inner").exists()

    designs = {"mine": mine, "bad": mine | {"script": "crash.py"}}
    with (tmp_path / "numbers").open() as numbers:
        said = run(designs, *words, *command, stdin=numbers, status=2)
    assert re.search(r"Design bad failed on region \d \(slice \d+\) of app", said)
    assert "simulate mine" not in said and not (results / "designs.json").exists()
    assert (tmp_path / "log").read_text() == "the user's" and not (tmp_path / "inner").exists()


def test_openmp_regions_go_by_address_and_count(run, gem5, compile_program, root, tmp_path):
    command = [str(compile_program("relax.c", "-fopenmp")), "8"]
    words = ["--threads=2", "--regions=3", "--env=OMP_WAIT_POLICY=passive"]
    run({"two": {"cores": 2}}, *words, "--target=designs", "--validate", "--", *command)
    results = tmp_path / "results/app"
    assert json.loads((results / "designs.json").read_text())["unit"] == "markers"
    assert errors_of_starts(results, "cycles") == pytest.approx([0] * 3, abs=0.05)

    run({"two": {"cores": 2}}, *words, "--target=export/looppoint", "--", *command)
    exported = results / "export/looppoint/regions.csv"
    (script := tmp_path / "visit.py").write_text(VISIT_REGIONS)
    inside = root / "scripts/phasepoint/simulators/gem5"
    printed = subprocess.check_output(
        [gem5, "--listener-mode=off", script, inside, exported, *command],
        cwd=tmp_path,
        env={"OMP_NUM_THREADS": "2"},
    )
    rows = list(csv.reader(exported.read_text().splitlines()[1:]))
    edges = {(int(row[at], 16), int(row[at + 3])) for row in rows for at in (3, 7)} - {(0, 0)}
    assert len(rows) > len(read_regions(results / "regions.csv")) > 0  # warm-ups too
    assert set(map(tuple, json.loads(printed.splitlines()[-1]))) == edges
