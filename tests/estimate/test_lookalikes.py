"""Columns that look like counts, designs that look like repeats, and others' regions."""

from pathlib import Path

import pytest
from phasepoint.cli import main

NOT_COUNTS = [
    "sm_clock",
    "active_warps",
    "num_threads",
    "pwr",
    "memory_mb",
    "heap_bytes",
    "l2_kb",
    "start_ns",
    "timestamp",
    "cumulative_cycles",
    "frontend_bound",
    "Bound_on_Stores",
    "normalized_cpi",
    "ipc_speedup",
    "miss_penalty_cycles",
    "response_time_ms",
    "outstanding_misses",
    "ops_s",
    "IOPS",
    "GBps",
    "ns_op",
    "kernel_id",
    "foo",
]
COUNTS = [
    "LLC-load-misses",
    "page_faults",
    "inst_retired.any",
    "D1mr",
    "dram_rd",
    "elapsed",
    "end_to_end_ns",
    "front_end_stalls",
    "packets",
    "Duration(usec)",
]


def test_whole_numbers_are_summed_only_under_the_name_of_a_count(extrapolate):
    names = [*NOT_COUNTS, *COUNTS]
    rows = [["region", *names], [0, *[2] * len(names)], [1, *[5] * len(names)]]
    result = extrapolate("".join(",".join(map(str, row)) + "\n" for row in rows))
    totals = {name: m["estimate"] for name, m in result["metrics"].items() if m["kind"] == "count"}
    assert totals == dict.fromkeys(COUNTS, 32)
    assert all("--kind" in reason for reason in result["left_out"].values())


def test_fractions_of_one_are_not_events(extrapolate):
    assert "fractions of 1" in extrapolate("region,stall_cycles\n0,0.1\n1,0.4\n", "stall_cycles")


@pytest.mark.parametrize(
    "table",
    [
        "region,cycles,gpu_cycles,gpu_ipc\n0,1,1,1\n1,1,4,0.25\n",
        "region,cycles,cpu_ipc,gpu_ipc\n0,1,1,1\n1,1,1,0.25\n",
    ],
)
def test_an_ipc_is_not_weighted_by_anothers_cycles(extrapolate, table):
    assert extrapolate(table, "gpu_ipc") == 10 / 22


@pytest.mark.parametrize(("column", "other"), [("host_seconds", (50, 200)), ("time_ns", (65, 260))])
def test_a_simulators_times_do_not_excuse_two_designs(extrapolate, column, other):
    table = f"region,cycles,{column}\n" + "0,{},{}\n1,{},{}\n"
    files = {
        "a.csv": table.format(100, 50, 400, 200),
        "b.csv": table.format(130, other[0], 520, other[1]),
    }
    assert "--baseline" in extrapolate(files, "cycles")


def test_a_table_that_repeats_the_regions_columns_must_agree_with_them(extrapolate):
    table = "region,first_slice,weight,cycles\n0,0,{},1\n1,{},{},4\n"
    assert extrapolate(table.format(60, 1, 40), "cycles") == 22
    assert "a first_slice of 7" in extrapolate(table.format(0.6, 7, 0.4), "cycles")
    assert "a weight of 0.4" in extrapolate(table.format(0.4, 1, 0.6), "cycles")


def test_one_checkpoint_restored_for_two_regions_is_refused(extrapolate):
    statistics = "".join(f"system.count{n} {n}\n" for n in range(60))
    dump = (
        "--- Begin Simulation Statistics\nsimInsts 1000\nsimTicks 5\nfinalTick {}\n"
        f"hostSeconds {{}}\n{statistics}--- End Simulation Statistics\n"
    )
    files = {"region-0.txt": dump.format(9, 1), "region-1.txt": dump.format(9, 2)}
    assert "restored one checkpoint" in extrapolate(files, "simTicks")
    assert extrapolate(files | {"region-1.txt": dump.format(19, 2)}, "simTicks") == 50


@pytest.mark.parametrize(
    "command",
    [
        "score --regions r.csv --output out --measurements",
        "select --vectors a.bb --output out --pilot",
    ],
)
def test_whole_runs_of_two_designs_are_not_averaged(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    Path("r.csv").write_text("region,first_slice,last_slice,weight,multiplier\n0,0,0,1,4\n")
    Path("a.bb").write_text("T:1:5\n" * 4)
    for name, cost in (("a.csv", 10), ("b.csv", 20)):
        rows = "".join(f"{n},{cost},{cost}\n" for n in range(4))
        Path(name).write_text(f"slice,cycles,wall_ns\n{rows}")
    words = f"{command} a.csv b.csv --metric".split()
    assert main([*words, "cycles"]) == 2
    assert "totals of 40 and 80" in capsys.readouterr().err
    assert main([*words, "cycles", "--repeats"]) == 0
    assert main([*words, "wall_ns"]) == 0
    assert "very noisy" in capsys.readouterr().err


def test_nsight_computes_short_units_are_scaled(extrapolate):
    table = (
        '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
        '"0","k","dram__bytes.sum","KB","1.5"\n"1","k","dram__bytes.sum","MB","2"\n'
    )
    regions = "region,first_slice,last_slice,weight,multiplier\n0,0,0,0.6,6\n1,1,1,0.4,4\n"
    assert extrapolate(table, "dram__bytes.sum", regions=regions) == 8_009_000
