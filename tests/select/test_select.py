import json
import os

import numpy as np
import pandas as pd
import pytest
from phasepoint.formats.selection import read_warnings
from phasepoint.formats.streams import Stream
from phasepoint.select.projection import project
from scipy.sparse import csr_array

BOTH = "--vectors cpu.bb --vectors gpu.bb --markers markers.txt"
PILOTED = f"{BOTH} --pilot pilot.csv --metric wall_ns"


def test_weights_are_shares_of_the_pilots_time(folder):
    regions = folder.select(f"{PILOTED} --regions 2")
    found = {region.end_marker: (region.multiplier, region.weight) for region in regions}
    assert found == {"force": pytest.approx((20, 0.25)), "update": pytest.approx((20, 0.75))}


def test_fixed_intervals_are_weighted_by_instructions_even_with_a_pilot(folder):
    folder.write("fixed.bb", ["T:1:1000", "T:2:1000"] * 20)
    regions = folder.select("--vectors fixed.bb --pilot pilot.csv --metric wall_ns --regions 2")
    assert [(region.interval, region.weight) for region in regions] == [
        (1000, pytest.approx(0.5))
    ] * 2


@pytest.mark.parametrize("method", ["default", "simpoint", "xpupoint", "random"])
def test_a_window_keeps_the_whole_runs_numbers(folder, method):
    folder.write("window.json", ['{"format_version": 1, "first_slice": 11, "last_slice": 30}'])
    regions = folder.select(
        f"{PILOTED} --window window.json --method {method} --phases phases.csv --regions 6"
    )
    phases = pd.read_csv("phases.csv", index_col="slice")["region"]
    assert phases.index.tolist() == list(range(11, 31))
    assert sum(region.multiplier for region in regions) == pytest.approx(20)
    for region in regions:
        at = region.first_slice
        assert phases[at] == region.region
        assert (region.end_marker, region.end_count) == (["force", "update"][at % 2], at // 2 + 1)
        assert region.start_count == (at - 1) // 2 + 1
        assert region.first_instruction == at // 2 * 1000 + at % 2 * 100


def test_regions_count_the_markers_that_are_not_launches(folder):
    folder.write("five.bb", [f"T:{block}:100" for block in range(1, 6)])
    folder.write("five.txt", ["kernel", "mark:begin", "graph:1", "kernel", "EXIT"])
    regions = folder.select("--vectors five.bb --markers five.txt")
    found = [(r.other_markers, r.graph_launches, r.host_only) for r in regions]
    assert found == [(0, 0, 0), (1, 0, 1), (2, 1, 0), (2, 1, 0), (2, 1, 1)]


def test_one_stream_can_be_chosen(folder):
    regions = folder.select(f"{BOTH} --stream gpu --regions 2")
    assert {region.instructions for region in regions} == {5000, 100}


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(folder, phasepoint):
    random = np.random.default_rng(0)
    folder.write("many.bb", [f"T:{a}:{b} :9:50" for a, b in random.integers(1, [9, 999], (900, 2))])
    folder.select("--vectors many.bb --seed 3")
    first = (folder.path / "regions.csv").read_bytes()
    words = ["select", "--vectors", "many.bb", "--seed", "3", "--output", "again.csv"]
    phasepoint(*words, env=os.environ | {"OPENBLAS_NUM_THREADS": "3", "PYTHONHASHSEED": "5"})
    assert (folder.path / "again.csv").read_bytes() == first
    folder.select("--vectors many.bb --seed 4")
    assert (folder.path / "regions.csv").read_bytes() != first


@pytest.mark.parametrize("count", [1, 500])
@pytest.mark.parametrize("method", ["default", "simpoint"])
def test_equal_slices_are_one_region(folder, count, method):
    folder.write("same.bb", ["T:1:90 :2:10"] * count)
    (region,) = folder.select(f"--vectors same.bb --method {method}")
    assert (region.weight, region.multiplier) == pytest.approx((1, count))


def test_alternating_phases_are_not_merged_as_in_stock_simpoint(folder):
    folder.write("two.bb", ["T:1:90", "T:2:10"] * 4)
    regions = folder.select("--vectors two.bb --regions 5")
    assert sum(r.multiplier for r in regions if r.first_slice % 2) == pytest.approx(4, rel=1e-4)


def test_empty_slices_keep_their_numbers_and_are_reported(folder):
    folder.write("gaps.bb", ["T:1:90", "T", "T:2:0", "T:2:90"])
    regions = folder.select("--vectors gaps.bb")
    assert [region.first_slice for region in regions] == [0, 3]
    assert "left out 2 empty slices, with no instructions: 1, 2" in folder.stderr


def test_a_wait_for_the_gpu_before_a_mark_counts_in_wall_time(folder):
    folder.write("gpu.bb", ["T:1:5000", "T"] * 20)
    folder.write("markers.txt", ["force", "mark:step"] * 20)
    regions = folder.select(
        "--vectors gpu.bb --markers markers.txt --pilot pilot.csv --metric wall_ns"
    )
    assert sum(region.multiplier * region.pilot for region in regions) == pytest.approx(800)
    assert not folder.stderr


def test_more_phases_than_regions_is_a_warning(folder):
    folder.write("forty.bb", [f"T:{phase}:100" for phase in range(1, 41)] * 10)
    assert len(folder.select("--vectors forty.bb --regions 15")) == 15
    assert "more kinds of work than 15 regions" in folder.stderr
    assert len({r.first_slice % 40 for r in folder.select("--vectors forty.bb")}) == 40
    assert not folder.stderr


def test_warnings_are_stored_with_the_selection(folder):
    notes = folder.path / "selection.json"
    assert read_warnings(notes) == []
    folder.write("forty.bb", ["T", *[f"T:{phase}:100" for phase in range(1, 41)] * 10])
    folder.select("--vectors forty.bb --regions 15 --notes selection.json")
    assert len(read_warnings(notes)) == 2
    assert [f"warning: {text}" for text in read_warnings(notes)] == folder.stderr.splitlines()
    folder.select("--vectors cpu.bb --notes selection.json")
    assert read_warnings(notes) == []


def test_a_target_error_out_of_reach_is_a_warning(folder):
    assert len(folder.select(f"{BOTH} --target-error 0.5% --regions 3")) == 3
    assert "not the 0.5% asked for. Raise --regions" in folder.stderr


def test_a_slice_without_a_kernel_may_take_no_gpu_time(folder):
    folder.write("gpu.bb", ["T:1:5000", "T"] * 20)
    folder.write_run("gpu.csv", [40, 0] * 20, "gpu_ns")
    regions = folder.select(f"{BOTH} --pilot gpu.csv --metric gpu_ns")
    assert sum(r.multiplier * r.instructions for r in regions) == pytest.approx(20_000, rel=0.01)
    folder.run(
        "extrapolate --regions regions.csv --measurements gpu.csv --metric gpu_ns --output e.json"
    )
    assert json.loads((folder.path / "e.json").read_text())["estimate"] == pytest.approx(800)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--vectors cpu.bb --vectors short.bb", "short.bb: stream short has 3 slices"),
        ("--vectors cpu.bb --vectors cpu.bb", "given twice"),
        ("--vectors short.bb --markers markers.txt", "slice 3 has no partner"),
        ("--vectors short.bb --pilot pilot.csv --metric wall_ns", "goes up to slice 39"),
        ("--vectors cpu.bb --pilot pilot.csv", "--pilot needs --metric"),
        ("--vectors cpu.bb --pilot pilot.csv --metric gpu_ns", "no column gpu_ns"),
        ("--vectors cpu.bb --pilot pilot.csv --metric ipc", "a ratio does not add up"),
        ("--vectors cpu.bb --stream gpu", "the vectors hold only cpu"),
        ("--vectors cpu.bb --window wide.json", "the vectors have slices 0 to 39"),
        ("--vectors blank.bb", "empty"),
        ("--vectors absent.bb", "absent.bb"),
        ("--vectors cpu.bb --regions 0", "--regions: must be a whole number from 1"),
        ("--vectors cpu.bb --seed -1", "--seed: must be a whole number from 0"),
        ("--vectors cpu.bb --target-error nan", "must be a percentage"),
        ("--vectors cpu.bb --target-error 1 --method random", "needs the default method"),
        ("--vectors cpu.bb --phases cpu.bb", "is also an input"),
    ],
)
def test_bad_input_is_refused(folder, words, message):
    folder.write("short.bb", ["T:1:5"] * 3)
    folder.write("blank.bb", ["T", "T:1:0"])
    folder.write("wide.json", ['{"format_version": 1, "first_slice": 0, "last_slice": 40}'])
    assert message in folder.refuse(words)


@pytest.mark.parametrize("value", ["0", "-3", "", "nan", "inf", "1e300"])
def test_a_pilot_time_that_cannot_be_right_is_refused(folder, value):
    folder.write_run("pilot.csv", [10] * 17 + [value] + [10] * 22)
    assert "pilot.csv, slice 17: " in folder.refuse(PILOTED)


def test_a_pilot_that_ends_early_is_refused(folder):
    folder.write_run("pilot.csv", [10] * 30)
    assert "slice 30: no wall_ns measurement (9 more like it)" in folder.refuse(PILOTED)


def test_compare_and_score_cover_every_method(folder):
    folder.write_run("run.csv", [20, 30] * 20)
    folder.select(f"{PILOTED} --regions 4")
    folder.run(f"compare {PILOTED} --regions 4 --output alternatives.csv")
    folder.run(
        "score --regions regions.csv --alternatives alternatives.csv --markers markers.txt "
        "--measurements run.csv --metric wall_ns --output score.json"
    )
    score = json.loads((folder.path / "score.json").read_text())
    table = pd.DataFrame(score["alternatives"])
    methods = {"pilot", "vectors-only", "cpu-only", "gpu-only", "simpoint", "random"}
    assert set(table["method"]) == methods
    assert set(table["regions_asked"]) == {4, 5, 10, 20, 50}
    same = table.query("method == 'pilot' and regions_asked == 4 and seed == 0").iloc[0]
    assert same["speedup"] == score["speedup"]
    assert score["estimate"] == pytest.approx(1000)


def test_projection_keeps_the_distances_between_codes():
    counts = csr_array(np.array([[90.0, 10, 0], [9, 1, 0], [0, 0, 5], [0, 0, 0]]))
    points = project([Stream("cpu", counts)], 512, seed=0)
    assert points[0] == pytest.approx(points[1])
    assert np.linalg.norm(points[0] - points[2]) == pytest.approx(2**0.5, rel=0.1)
    assert not points[3].any()


def test_a_noisy_pilot_is_not_blamed_on_the_kinds_of_work(folder):
    folder.write("app.bb", [f"T:{1 + at % 8}:100" for at in range(800)])
    folder.write("app.txt", [f"k{at % 8}" for at in range(800)])
    folder.write_run("noisy.csv", np.random.default_rng(0).lognormal(5, 1.5, 800))
    folder.select(
        "--vectors app.bb --markers app.txt --pilot noisy.csv --metric wall_ns --regions 8"
    )
    assert "quieter machine" in folder.stderr and "kinds of work" not in folder.stderr
