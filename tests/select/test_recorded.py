"""The accuracy that docs/method.md promises, on real recorded programs."""

import importlib

import pytest


@pytest.fixture(scope="module")
def accuracy(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "benchmarks")
        yield importlib.import_module("selection_accuracy")


@pytest.fixture(scope="module")
def trials(accuracy, shared_data):
    folders = sorted(path for path in (shared_data / "recorded").iterdir() if path.is_dir())
    return {path.name: accuracy.Trial(accuracy.read_program(path, None)) for path in folders}


@pytest.mark.parametrize(
    ("setting", "seeds", "mean", "worst", "speedup"),
    [("pilot-50", 200, 0.8, 2, 30), ("vectors-50", 20, 1.5, 4, 30), ("pilot-20", 20, 2, 5, 75)],
)
def test_error_speedup_and_interval(accuracy, trials, setting, seeds, mean, worst, speedup):
    table = accuracy.summary(trials, setting, range(seeds))
    assert table.loc["mean", "error"] <= mean
    assert table["error"].max() <= worst
    assert table.loc["mean", "speedup"] >= speedup
    assert table.loc["mean", "transfer_error"] <= 1.25 * mean
    assert table["instruction_error"].max() <= 2
    if setting == "pilot-50":
        assert table["covered"].min() >= 90
        assert table["width_to_error"].max() < 4
