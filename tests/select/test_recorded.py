"""The accuracy that docs/results.md reports, on real recorded programs."""

import importlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from phasepoint.estimate.estimator import estimate_total, region_totals
from phasepoint.select.sample import describe_regions
from phasepoint.select.stratified import Selector

OWN = Path(__file__).parent / "recorded"


@pytest.fixture(scope="module")
def accuracy(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "benchmarks")
        yield importlib.import_module("selection_accuracy")


def trials(accuracy, parent):
    folders = sorted(path for path in parent.iterdir() if path.is_dir())
    return {path.name: accuracy.Trial(accuracy.read_program(path, None)) for path in folders}


def assert_true_intervals(table):
    assert table["intervals"].min() == 100
    assert table["covered"].min() >= 90
    assert table["width_to_rms"].max() < 4


def test_our_own_recordings_without_a_pilot(accuracy):
    table = accuracy.summary(trials(accuracy, OWN), "vectors-30", range(20))
    assert table["error"].max() <= 1.25
    assert table["instruction_error"].max() <= 0.01
    assert_true_intervals(table)


def test_our_own_recordings_with_a_pilot_and_one_noisy_run(accuracy):
    piloted = {}
    for name, trial in trials(accuracy, OWN).items():
        noise = np.random.default_rng(0).lognormal(0, 0.05, (2, trial.runs.shape[1]))
        piloted[name] = accuracy.Trial(replace(trial.program, runs=trial.runs * noise, pilots=1))
    table = accuracy.summary(piloted, "pilot-30", range(40))
    assert table["error"].max() <= 1.5
    assert table["instruction_error"].max() <= 0.01
    assert_true_intervals(table)


@pytest.mark.parametrize("stored", [False, True])
def test_the_interval_survives_the_regions_file_in_either_layout(folder, stored):
    regions = OWN / "regions-v1.csv" if stored else "regions.csv"
    measured = OWN / "gzip" / "small.csv.gz"
    if not stored:
        folder.select(f"--vectors {OWN / 'gzip' / 'cpu.bb.xz'} --regions 20")
    folder.run(
        f"extrapolate --regions {regions} --measurements {measured} --metric cycles --output e.json"
    )
    found = json.loads((folder.path / "e.json").read_text())
    total = pd.read_csv(measured)["cycles"].sum()
    assert 0.9 * total < found["low"] <= total <= found["high"] < 1.1 * total


@pytest.fixture(scope="module")
def marked(accuracy, shared_data):
    return trials(accuracy, shared_data / "recorded")


@pytest.mark.parametrize(
    ("setting", "seeds", "mean", "worst", "speedup"),
    [("pilot-50", 60, 0.8, 2, 30), ("vectors-50", 20, 1.5, 4, 30), ("pilot-20", 20, 2, 5, 75)],
)
def test_error_speedup_and_interval(accuracy, marked, setting, seeds, mean, worst, speedup):
    table = accuracy.summary(marked, setting, range(seeds))
    assert table.loc["mean", "error"] <= mean
    assert table["error"].max() <= worst
    assert table.loc["mean", "speedup"] >= speedup
    assert table.loc["mean", "transfer_error"] <= 1.25 * mean
    assert table["instruction_error"].max() <= 0.01
    if setting == "pilot-50":
        assert_true_intervals(table)


def test_the_interval_holds_from_one_run_without_a_pilot(marked):
    trial = marked["gromacs-e"]
    profile, totals = trial.profile.without_pilot(), trial.runs.sum(axis=1)
    selector = Selector(profile, 50)
    for plan in map(selector.plan, (20, 50)):
        held = []
        for seed in range(60):
            regions = describe_regions(selector.choose(plan, seed), profile)
            for run, total in zip(region_totals(regions, trial.runs), totals, strict=True):
                found = estimate_total(regions, run[None], "gpu_ns")
                held.append(found.low <= total <= found.high)
        assert np.mean(held) >= 0.9


def test_ten_regions_match_simpoint_on_plain_intervals(accuracy, shared_data):
    table = accuracy.summary(trials(accuracy, shared_data / "intervals"), "vectors-10", range(10))
    assert table.loc["mean", "error"] <= 1.92
    assert table["instruction_error"].max() <= 0.01
