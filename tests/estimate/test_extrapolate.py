import json
from pathlib import Path

import pytest
from phasepoint.cli import main

REGIONS = "region,first_slice,last_slice,weight,multiplier\n0,1,2,0.5,10\n7,4,4,0.5,2\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command on some files; return its JSON, or its message if it must fail."""
    monkeypatch.chdir(tmp_path)

    def run(*texts, metric="wall_ns", regions=REGIONS, fails=False, command="extrapolate"):
        Path("regions.csv").write_text(regions)
        names = [f"run{number}.csv" for number in range(len(texts))]
        for name, text in zip(names, texts, strict=True):
            Path(name).write_text(text)
        words = ["--regions", "regions.csv", "--measurements", *sorted(names), "--metric", metric]
        status = main([*command.split(), *words, "--output", "out.json"])
        run.stderr = capsys.readouterr().err
        assert status == (2 if fails else 0), run.stderr
        assert Path("out.json").exists() != fails
        return run.stderr if fails else json.loads(Path("out.json").read_text())

    return run


def test_each_region_counts_for_the_work_it_represents(run):
    found = run("region,wall_ns\n7,3\n0,0.5\n")
    assert found["estimate"] == 11
    assert found["low"] is found["high"] is None
    assert "lacks the columns" in found["interval_reason"]


def test_a_region_is_the_sum_of_its_slices_and_others_are_ignored(run):
    assert run("slice,wall_ns\n0,-1\n1,2\n2,3\n4,7\n")["estimate"] == 64


def test_repeated_runs_are_averaged(run):
    found = run("region,wall_ns\n0,1\n7,1\n", "slice,wall_ns\n1,0.5\n2,0.7\n4,2\n")
    assert (found["estimate"], found["runs"]) == (14, 2)


def test_files_of_different_regions_are_one_run(run):
    found = run("region,wall_ns\n7,3\n", "region,wall_ns\n0,1\n")
    assert (found["estimate"], found["runs"]) == (16, 1)


def test_a_ratio_is_a_ratio_of_sums(run):
    found = run("region,instructions,cycles\n0,10,10\n7,400,50\n", metric="instructions/cycles")
    assert found["estimate"] == 900 / 200


def test_a_count_may_be_zero(run):
    assert run("region,misses\n0,0\n7,4\n", metric="misses")["estimate"] == 8


@pytest.mark.parametrize(
    ("text", "metric", "message"),
    [
        ("region,wall_ns\n0,1\n", "wall_ns", "run0.csv, region 7: no wall_ns measurement"),
        ("slice,wall_ns\n1,1\n4,1\n", "wall_ns", "run0.csv, slice 2: no wall_ns measurement"),
        ("slice,wall_ns\n1,9\n2,-1\n4,1\n", "wall_ns", "slice 2: wall_ns is -1"),
        ("region,wall_ns\n0,0\n7,1\n", "wall_ns", "region 0: wall_ns is 0"),
        ("region,gpu_ns\n0,0\n7,1\n", "gpu_ns", "region 0: gpu_ns is 0"),
        ("region,wall_ns\n0,inf\n7,1\n", "wall_ns", "region 0: wall_ns is inf"),
        ("region,misses\n0,-2\n7,1\n", "misses", "must be 0 or more"),
        ("region,wall_ns\n0,1\n7,1\n8,1\n", "wall_ns", "no such region"),
        ("region,ipc\n0,1\n7,2\n", "ipc", "instructions/cycles"),
        ("region,a,b\n0,1,0\n7,2,0\n", "a/b", "nothing to divide by"),
        ("region,a,b\n0,1,1\n7,2,1\n", "a/b/a", "give one column, or two"),
    ],
)
def test_measurements_that_cannot_be_right_give_no_estimate(run, text, metric, message):
    assert message in run(text, metric=metric, fails=True)


def test_a_second_run_may_not_lack_a_region(run):
    message = run("region,wall_ns\n0,1\n7,1\n", "region,wall_ns\n0,1\n", fails=True)
    assert "run1.csv, region 7" in message


def accel_sim_log(cycles):
    return "".join(
        f"Processing kernel ./kernel-{launch}.traceg\nkernel_name = k\n"
        f"kernel_launch_uid = {uid}\ngpu_sim_cycle = {count}\n"
        for uid, (launch, count) in enumerate(cycles.items(), 1)
    )


# Slice 1 ends at a user's mark, so slice 3 is the third launch.
MARKED = (
    "region,first_slice,last_slice,weight,multiplier,host_only,other_markers,graph_launches\n"
    "0,0,0,0.5,10,0,0,0\n1,1,1,0.1,1,1,1,0\n2,3,3,0.4,2,0,1,0\n"
)


def test_a_gpu_simulators_launches_are_matched_past_a_users_mark(run):
    log = accel_sim_log({1: 5, 2: 999, 3: 7, 4: 999})
    assert run(log, regions=MARKED, metric="gpu_sim_cycle")["estimate"] == 64


def test_launches_after_a_graph_cannot_be_matched(run):
    regions = MARKED.replace("2,0,1,0", "2,0,1,1")
    log = accel_sim_log({1: 5, 3: 7})
    assert "CUDA graph" in run(log, regions=regions, metric="gpu_sim_cycle", fails=True)


def dump(ticks):
    return f"--- Begin Simulation Statistics\nsimTicks {ticks}\n--- End Simulation Statistics\n"


def test_a_gem5_file_for_each_region_may_come_in_the_shells_order(run):
    rows = "".join(f"{at},{at},{at},{1 / 11},{at + 1}\n" for at in range(11))
    files = [dump(999) + dump(at + 1) for at in range(11)]
    found = run(*files, regions=REGIONS.splitlines()[0] + "\n" + rows, metric="simTicks")
    assert found["estimate"] == sum(n * n for n in range(1, 12))


WHOLE = "slice,wall_ns\n" + "".join(f"{at},{t}\n" for at, t in enumerate([40, 2, 3, 50, 5]))


def test_score_by_hand(run):
    found = run(WHOLE, WHOLE.replace("3,50", "3,90"), command="score")
    assert (found["estimate"], found["measured"]) == (60, 120)
    assert (found["error_percent"], found["speedup"]) == (50, 12)
    assert found["spread_percent"] == pytest.approx(100 / 3)
    assert found["runs"] == [{"measured": 100, "estimate": 60}, {"measured": 140, "estimate": 60}]
    assert found["transfer_error_percent"] is None


def test_score_covers_only_the_window(run):
    Path("window.json").write_text('{"format_version": 1, "first_slice": 1, "last_slice": 4}')
    assert run(WHOLE, command="score --window window.json")["error_percent"] == 0


def test_transfer_error_exposes_regions_that_only_add_up(run):
    Path("markers.txt").write_text("a\na\na\nb\nc\n")
    found = run(
        WHOLE.replace("0,40", "0,1").replace("3,50", "3,49"), command="score --markers markers.txt"
    )
    assert found["error_percent"] == 0
    assert found["transfer_error_percent"] > 10


def test_score_needs_every_slice(run):
    assert "slice 3: no wall_ns" in run(WHOLE.replace("3,50\n", ""), command="score", fails=True)


def test_scoring_with_the_pilot_is_a_warning(run):
    regions = "region,first_slice,last_slice,weight,multiplier,pilot\n0,3,3,1,2,50\n"
    run(WHOLE, regions=regions, command="score")
    assert "run0.csv is the pilot" in run.stderr


# Slices 0 and 3 end at marks. The regions hold launches 0 to 2, and launch 4.
LONG = (
    "region,first_slice,last_slice,weight,multiplier,host_only,other_markers,launches\n"
    "0,1,4,0.5,10,0,2,3\n1,6,6,0.5,2,0,2,1\n"
)


def ncu_log(*durations):
    rows = (f'"{at}","k","{duration}"\n' for at, duration in enumerate(durations))
    return '"ID","Kernel Name","gpu__time_duration.sum"\n"","","ns"\n' + "".join(rows)


@pytest.mark.parametrize(
    ("files", "metric"),
    [
        (["slice,gpu_ns\n1,1\n2,2\n3,0\n4,3\n6,7\n"], "gpu_ns"),
        (["region,gpu_ns\n0,6\n1,7\n"], "gpu_ns"),
        ([dump(99) + dump(6), dump(7)], "simTicks"),
        ([ncu_log(1, 2, 3), ncu_log(7)], "gpu_ns"),
        ([ncu_log(1, 2, 3) + ncu_log(7)], "gpu_ns"),
        ([ncu_log(1, 2, 3, 99, 7, 99)], "gpu_ns"),
        ([accel_sim_log({1: 1, 2: 2, 3: 3, 5: 7})], "gpu_sim_cycle"),
        ([accel_sim_log({1: 1, 2: 2, 3: 3}), accel_sim_log({4: 99, 5: 7})], "gpu_sim_cycle"),
    ],
)
def test_a_long_region_with_a_mark_in_it_is_summed_from_any_file(run, files, metric):
    assert run(*files, regions=LONG, metric=metric)["estimate"] == 74


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([ncu_log(1), ncu_log(7)], "run0.csv: has 1 kernel launches, but region 0 has 3"),
        ([ncu_log(1, 7)], "has 2 kernel launches, but the 2 regions have 4"),
        ([ncu_log(1, -2, 3), ncu_log(7)], "gpu_ns is -2"),
        (["slice,gpu_ns\n1,0\n2,0\n3,0\n4,0\n6,7\n"], "gpu_ns is 0"),
    ],
)
def test_part_of_a_long_region_is_not_taken_for_the_whole(run, files, message):
    assert message in run(*files, regions=LONG, metric="gpu_ns", fails=True)
