"""format-1.tar.xz is a folder that commit d4953e5 made with this command, less its pictures:

phasepoint run mine --threads 2 --pilots 1 --runs 2 --regions 6 --env API_TOKEN=not-a-real-token
    -- ./phases 30 --password=not-a-real-password
"""

import json
import os
import shutil
from pathlib import Path

import pytest
from phasepoint.cli import main
from phasepoint.formats.origin import read_origin
from phasepoint.formats.workload import Workload
from phasepoint.pipeline.upgrade import upgrade

RESULTS = Path("results/mine")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "format-1.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)


def measurements():
    return {path: path.read_bytes() for path in RESULTS.rglob("run.json")}


def test_it_is_selected_and_reported_again_without_a_run(stored, phasepoint):
    before, summary = measurements(), json.loads((RESULTS / "summary.json").read_text())
    phasepoint("run", "mine", "--regions=4")
    assert measurements() == before and not Path(".phasepoint").exists()
    again = json.loads((RESULTS / "summary.json").read_text())
    assert (again["slices"], again["regions"]) == (summary["slices"], 4)
    holders = [p for p in Path().rglob("*") if p.is_file() and b"not-a-real" in p.read_bytes()]
    assert holders == [RESULTS / "workload.private.json"]

    with Path("phases").open("ab") as program:
        program.write(b"\0")
    said = phasepoint("run", "mine", "--snakemake=--dry-run").stderr
    assert "measured again: phases changed" in said


def test_its_regions_give_the_estimate_that_they_gave(stored):
    runs = [str(RESULTS / f"timing/run{number}.csv") for number in (1, 2)]
    words = [f"--regions={RESULTS}/regions.csv", "--metric=wall_ns", "--output=again.json"]
    assert main(["extrapolate", *words, "--measurements", *runs]) == 0
    was, now = (json.loads(p.read_text()) for p in (RESULTS / "estimate.json", Path("again.json")))
    assert now["estimate"] == pytest.approx(was["estimate"])


def test_a_slow_copy_is_not_taken_for_runs_of_an_earlier_command(stored):
    for path in [Path("phases"), *RESULTS.rglob("*")]:
        seconds = {"workload.json": 1, "run.json": 1 if "profile" in path.parts else 9}
        os.utime(path, (0, 1e9 + seconds.get(path.name, 0)))
    upgrade(RESULTS / "workload.json", Workload(["./phases"], [], {}, str(Path.cwd()), {}))
    assert read_origin(RESULTS / "profile") and read_origin(RESULTS / "survey.json")
