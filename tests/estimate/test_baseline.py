import csv
from pathlib import Path

import numpy as np
import pytest
from phasepoint.cli import main
from phasepoint.estimate.paired import Sample, design_ratio
from phasepoint.formats.regions import Region

NEW = "region,instructions,cycles,misses\n0,1000,1000,5\n1,1000,2000,0\n"
OLD = "region,instructions,cycles,misses\n0,1000,2000,0\n1,1000,2000,0\n"
DRAWN = [
    Region(n, n, n, 0.05, 10, expected=1, deviation=1, twin=n ^ 1, mismatch=0) for n in range(20)
]


@pytest.fixture
def compare(extrapolate):
    def run(*metrics, old=OLD, flags=""):
        Path("old.csv").write_text(old)
        outcome = extrapolate(NEW, *metrics, flags=f"--baseline old.csv {flags}")
        return outcome if isinstance(outcome, str) else extrapolate.result

    return run


@pytest.mark.parametrize(("metric", "ratio"), [("cycles", 0.7), ("instructions/cycles", 1 / 0.7)])
def test_the_ratio_is_of_whole_run_values(compare, extrapolate, metric, ratio):
    result = compare(metric)
    assert result["ratio"]["estimate"] == pytest.approx(ratio)
    assert result["estimate"] / result["baseline"]["estimate"] == pytest.approx(ratio)
    assert result["ratio"]["low"] is None
    assert f"{metric} ÷ the baseline's: {ratio:.7g}" in extrapolate.printed


def test_a_baseline_of_zero_has_no_ratio(compare):
    assert "old.csv: misses: the baseline measures 0" in compare("misses")
    assert list(compare()["left_out"]) == ["misses"]


def test_the_baseline_must_have_every_region(compare):
    assert "old.csv, region 1: no cycles" in compare("cycles", old="region,cycles\n0,2000\n")


def test_the_table_has_the_ratio(compare):
    compare("cycles")
    files = "--regions regions.csv --measurements run.csv --baseline old.csv --output out.csv"
    assert main(["extrapolate", *files.split(), "--metric", "cycles"]) == 0
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (float(row["baseline"]), float(row["ratio"])) == (20000, 0.7)


def test_common_error_cancels_and_the_interval_holds():
    random, held, widths = np.random.default_rng(0), 0, []
    for _ in range(200):
        old = random.lognormal(0, 0.5, 200)
        new = old * random.normal(0.8, 0.02, 200)
        found = design_ratio(DRAWN, Sample(new[:20]), Sample(old[:20]))
        held += found.low <= new.sum() / old.sum() <= found.high
        widths.append(found.high - found.low)
    assert held >= 180
    assert np.mean(widths) < 0.04  # either total alone is uncertain by a quarter


def test_swapping_designs_or_a_rates_sides_gives_the_reciprocal():
    a, b, c, d = np.random.default_rng(1).uniform(1, 2, (4, 20))
    one = design_ratio(DRAWN, Sample(a, b), Sample(c, d))
    for pair in ((Sample(c, d), Sample(a, b)), (Sample(b, a), Sample(d, c))):
        other = design_ratio(DRAWN, *pair)
        assert (1 / other.high, 1 / other.low) == pytest.approx((one.low, one.high))


def test_drift_between_one_designs_runs_does_not_cancel():
    old, new = np.random.default_rng(2).uniform(1, 1.01, (2, 20))
    found = design_ratio(DRAWN, Sample(np.outer([0.9, 1, 1.1], new)), Sample(old))
    assert found.low < 0.9 and found.high > 1.1
