"""A machine's stalls are kept apart from the sampling error, and excuse no bad selection."""

from pathlib import Path

import numpy as np
import pytest
from phasepoint.cli import main
from phasepoint.estimate.score import score_runs
from phasepoint.estimate.scoring import Warmup
from phasepoint.estimate.stalls import without_stalls
from phasepoint.formats.regions import Region, read_regions

# Slices of 0.1 ms and 0.3 ms alternate.
TIMES = np.tile([1e5, 3e5], 500)
GOOD = [Region(n, 21 * n, 21 * n, 1 / 40, 25) for n in range(40)]
ONLY_SHORT = [Region(n, 20 * n, 20 * n, 1 / 40, 25) for n in range(40)]


def stalled_runs(seed, chance=0.01, runs=5):
    random = np.random.default_rng(seed)
    shape = (runs, len(TIMES))
    quiet = TIMES * random.lognormal(0, 0.03, shape) * random.uniform(0.9, 1.1, (runs, 1))
    return quiet + (random.random(shape) < chance) * random.uniform(1e6, 6e6, shape)


def score(regions, runs):
    return score_runs(regions, [], runs, None, "wall_ns")


def test_one_stall_by_hand():
    runs = np.array([TIMES] * 3)
    runs[1, 0] += 6e6
    found = score(GOOD, runs)
    assert found["error_percent"] == pytest.approx(100 * (250 / 202 - 1))
    assert found["stall_percent"] == pytest.approx(100 * 2 / 202)
    assert found["sampling_error_percent"] == found["noise_percent"] == pytest.approx(0)
    assert found["without_stalls"]["measured"] == pytest.approx(2e8)


def test_tries_on_a_busy_machine_agree_though_their_plain_errors_do_not():
    tries = [score(GOOD, stalled_runs(seed)) for seed in range(40)]
    assert max(found["error_percent"] for found in tries) > 20
    assert max(found["sampling_error_percent"] for found in tries) < 1
    held = [found["sampling_error_percent"] <= found["noise_percent"] for found in tries]
    assert sum(held) >= 36 and max(found["noise_percent"] for found in tries) < 1


@pytest.mark.parametrize("chance", [0, 0.01, 0.1])
def test_a_bad_selection_still_scores_badly(chance):
    for seed in range(10):
        found = score(ONLY_SHORT, stalled_runs(seed, chance))
        assert found["sampling_error_percent"] == pytest.approx(50, abs=2)


def test_a_slice_that_is_slow_in_every_run_is_no_stall():
    runs = stalled_runs(0, chance=0)
    runs[:, 7] *= 667
    found = score(GOOD, runs)
    assert found["stall_percent"] == 0
    assert found["sampling_error_percent"] == found["error_percent"] == pytest.approx(50, abs=2)


def test_work_that_racing_threads_move_between_slices_is_no_stall():
    runs = 3e6 * np.random.default_rng(0).gamma(2, 0.5, (40, 5, len(TIMES)))
    tries = [score(GOOD, own) for own in runs]
    for found, own in zip(tries, runs, strict=True):
        assert found["stall_percent"] is None
        assert found["without_stalls"]["measured"] == pytest.approx(own.sum() / 5)
    assert sum(found["error_percent"] <= found["noise_percent"] for found in tries) >= 36


def test_a_run_that_is_slower_throughout_has_not_stalled():
    runs = 100 * np.array([TIMES, 2 * TIMES])
    assert np.array_equal(without_stalls(runs, "wall_ns").runs, runs)


def test_counts_and_single_runs_are_left_as_they_are():
    runs = stalled_runs(0)
    assert np.array_equal(without_stalls(runs, "dram_bytes").runs, runs)
    found = score(GOOD, runs[:1])
    assert found["noise_percent"] is None
    assert found["sampling_error_percent"] == found["error_percent"]


def test_the_net_speed_up_counts_warm_up_and_overlaps_once():
    regions = [Region(0, 40, 40, 0.5, 50), Region(1, 42, 43, 0.5, 25)]
    assert Warmup(["app+0x10"] * 100).net_speedup(regions, np.ones(100)) == 100 / 5
    assert Warmup(["kernel"] * 100).net_speedup(regions, np.ones(100)) == 100 / 20
    # Marks are no launches, so the warm-up reaches twice as far.
    assert Warmup(["kernel", "mark:a"] * 50).net_speedup(regions, np.ones(100)) == 100 / 36


def test_stalled_pilots_do_not_make_the_interval_without_stalls_useless(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cpu.bb").write_text("T:1:1000\nT:2:3000\n" * 500)
    held, widths = [], []
    for seed in range(4):
        runs = stalled_runs(seed, chance=0.02, runs=7)
        for name, times in zip("ab", runs, strict=False):
            rows = "".join(f"{at},{time:.0f}\n" for at, time in enumerate(times))
            Path(f"{name}.csv").write_text(f"slice,wall_ns\n{rows}")
        words = ["--vectors=cpu.bb", "--pilot=a.csv", "--pilot=b.csv", "--metric=wall_ns"]
        assert main(["select", *words, f"--seed={seed}", "--output=regions.csv"]) == 0
        found = score(read_regions(Path("regions.csv")), runs[2:])["without_stalls"]
        held.append(found["low"] <= found["measured"] <= found["high"])
        widths.append(found["high"] / found["estimate"] - 1)
    assert all(held) and np.median(widths) < 0.2
