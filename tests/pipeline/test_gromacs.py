"""Real GROMACS through the whole graph of rules."""

import json
import re

import pytest
from phasepoint.formats.vectors import read_streams
from phasepoint.host.gpus import visible_gpus

TARGET = "results/gromacs-short/report.html"


@pytest.fixture(scope="module")
def first_run(snakemake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gromacs")
    return folder, snakemake(folder, TARGET, "--cores=8").stderr


def test_the_summary_holds_an_estimate_scored_on_unseen_runs(first_run):
    results = first_run[0] / "results/gromacs-short"
    summary = json.loads((results / "summary.json").read_text())
    wall = summary["metrics"]["wall_ns"]
    assert summary["format_version"] == 1 and summary["slices"] > 1000 >= 20 * summary["regions"]
    assert wall["error_percent"] == pytest.approx(
        100 * abs(wall["estimate"] / wall["measured"] - 1)
    )
    assert wall["low"] < wall["estimate"] < wall["high"] and wall["speedup"] > 1
    assert len(wall["runs"]) == 2
    assert summary["profiling_slowdown"] > 1 and summary["timer_overhead_percent"] is not None
    assert json.loads((results / "estimate.json").read_text())["estimate"] == wall["estimate"]


def test_both_vector_files_hold_the_same_counts(first_run):
    results = first_run[0] / "results/gromacs-short"
    (compact,), (text,) = (read_streams(results / f"vectors.{kind}") for kind in ("npz", "bb.gz"))
    assert compact.instructions().tolist() == text.instructions().tolist()


def test_the_page_is_self_contained_and_names_the_hot_code(first_run):
    page = (first_run[0] / TARGET).read_text()
    # Where noise leaves no score, the methods' errors are not drawn either.
    figures = 3 if "there is no score" in page else 4
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * figures
    assert re.search(r"<code title=\"gmx::\w+", page)


def test_nothing_runs_beside_a_timing_job(first_run):
    running, timed = {}, 0
    events = r"(?:rule|checkpoint) (\w+):\n(?:    .*\n)*?    jobid: (\d+)|Finished jobid: (\d+)"
    for rule, started, finished in re.findall(events, first_run[1]):
        if finished:
            timed += running.pop(finished) == "time"
        else:
            running[started] = rule
            assert "time" not in running.values() or len(running) == 1
    assert timed == 3


def test_a_second_run_does_nothing(snakemake, first_run):
    assert "Nothing to be done" in snakemake(first_run[0], TARGET, "--cores=2").stderr


@pytest.mark.skipif(bool(visible_gpus()), reason="needs a machine without a GPU")
def test_a_gpu_target_is_refused_before_any_work(snakemake, tmp_path):
    said = snakemake(tmp_path, "results/gromacs-e/report.html", status=2).stderr
    assert said.endswith(
        "error: An NVIDIA GPU is needed for gromacs-e, and this machine shows none.\n"
    )
    assert not list(tmp_path.glob("results/*/*"))
