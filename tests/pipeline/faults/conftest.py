"""The analysis stages in this process, on traces of tests/programs/launches.cu from an H100."""

import shutil
from contextlib import chdir

import pytest
from phasepoint.cli import main

PROFILE = "--vectors aggregate/vectors.npz --markers aggregate/markers.txt"
TIMED = "--regions select/regions.csv --measurements match/run.csv --metric gpu_ns"
# In the pipeline's order. Each writes into the folder of its own name, which is {} here.
STAGES = {
    "declare": "--output {}/workload.json -- true",
    "aggregate": "--profile profile --output {}",
    "window": "--markers aggregate/markers.txt --all --output {}/window.json",
    "match": "--timing time --markers aggregate/markers.txt --output {}/run.csv",
    "select": f"{PROFILE} --window window/window.json --pilot match/run.csv --metric gpu_ns "
    "--regions 8 --phases {}/phases.csv --output {}/regions.csv",
    "compare": f"{PROFILE} --regions 2 --output {{}}/alternatives.csv",
    "extrapolate": f"{TIMED} --output {{}}/estimate.json",
    "score": f"{TIMED} --output {{}}/score.json",
    "export": "xpupoint --regions select/regions.csv --output {}/regions.csv",
    "simpoint": "-loadFVFile aggregate/vectors.bb.gz -k 3 -saveSimpoints {}/points "
    "-saveLabels {}/labels",
    "report": f"{PROFILE} --regions select/regions.csv --estimates score/score.json "
    "--blocks aggregate/blocks.csv.gz --summary {}/summary.json --output {}/report.html",
}


def run_stage(stage, output):
    return main([stage, *STAGES[stage].replace("{}", output).split()])


@pytest.fixture(scope="session")
def finished(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    shutil.unpack_archive(root / "tests/aggregate/h100-traces.tar.xz", folder)
    with chdir(folder / "threads"):
        for stage in STAGES:
            assert run_stage(stage, stage) == 0
    return folder / "threads"


@pytest.fixture
def repeat(finished, tmp_path, monkeypatch):
    """Run a stage again, in a copy of a finished run, into the folder `again`."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "run"))
    return lambda stage: run_stage(stage, "again")


def pytest_generate_tests(metafunc):
    if "each_stage" in metafunc.fixturenames:
        metafunc.parametrize("each_stage", STAGES)
