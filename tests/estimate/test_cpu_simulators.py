"""ChampSim's, Sniper's and Scarab's outputs, laid out as their sources print them."""

import json

import pytest


def champsim(cycles, misses, instructions=1000, cache="cpu0->cpu0_L2C", merged=" MSHR_MERGE: 0"):
    accesses = f"ACCESS:  {4 * misses + 10} HIT:  {3 * misses + 10} MISS:  {misses}{merged}"
    return (
        "*** ChampSim Multicore Out-of-Order Simulator ***\n"
        "Warmup complete CPU 0 instructions: 500 cycles: 100 cumulative IPC: 5\n"
        "ChampSim completed all CPUs\n\nRegion of Interest Statistics\n\n"
        f"CPU 0 cumulative IPC: 0.5 instructions: {instructions} cycles: {cycles}\n"
        f"CPU 0 Branch Prediction Accuracy: 97% MPKI: {misses / 10} Average ROB Occupancy: 9\n"
        f"{cache} TOTAL     {accesses}\n{cache} LOAD      {accesses}\n"
        f"{cache} AVERAGE MISS LATENCY: {cycles / 10 if misses else '-'} cycles\n\n"
        "DRAM Statistics\n"
        f"Channel 0 RQ ROW_BUFFER_HIT: 1\n  ROW_BUFFER_MISS: {misses}\n"
        f"Channel 1 RQ ROW_BUFFER_HIT: 1\n  ROW_BUFFER_MISS: {misses}\n"
    )


def old_champsim(cycles, misses):
    return champsim(cycles, misses, cache="L2C", merged="")


def champsim_json(cycles, misses, cores=1):
    rows = {"RQ ROW_BUFFER_HIT": 1, "RQ ROW_BUFFER_MISS": misses}
    roi = {
        "cores": [{"instructions": 1000, "cycles": cycles, "mispredict": {"A": misses // 10}}]
        * cores,
        "DRAM": [rows | {"WQ ROW_BUFFER_HIT": 0, "WQ ROW_BUFFER_MISS": 0}] * 2,
        "cpu0_L2C": {
            "LOAD": {"hit": [3 * misses + 10], "miss": [misses], "mshr_merge": [0]},
            "miss latency": cycles / 10,
        },
    }
    return json.dumps([{"name": "Simulation", "roi": roi, "sim": {}}])


def sniper(cycles, misses):
    return (
        "                 | Core 0 | Core 1\n  Instructions | 600 | 400\n"
        f"  Cycles | {cycles} | {cycles}\n  IPC | 0.60 | 0.40\n"
        "Cache Summary |  | \n  Cache L1-D |  | \n    num cache accesses | 100 | 100\n"
        f"    num cache misses | {misses} | 0\n    miss rate | 1.00% | 0.00%\n"
        f"DRAM summary |  | \n  num dram accesses | {misses} | 0\n"
        f"  average dram access latency (ns) | {cycles / 10} | inf\n"
    )


def scarab(cycles, statistics, core=0, periodic=True):
    """After a warm-up of 7,000 cycles and 500 instructions."""
    return (
        f"Core {core}\nCumulative:   Cycles: {cycles + 7000}  Instructions: 1500  IPC: 0.1\n"
        + periodic * f"Periodic:     Cycles: {cycles}  Instructions: 1000  IPC: 1.0\n"
        + "".join(f"{name}   {rest}\n" for name, rest in statistics.items())
    )


def both(first, second, name="out.txt"):
    return {f"region-0/{name}": first, f"region-1/{name}": second}


def estimates(result):
    return {name: figures["estimate"] for name, figures in result["metrics"].items()}


@pytest.mark.parametrize("layout", [champsim, old_champsim, champsim_json])
def test_champsim_gives_the_same_in_every_layout(extrapolate, layout):
    found = estimates(extrapolate(both(layout(1000, 10), layout(4000, 60))))
    wanted = {
        "cycles": 22000,
        "ipc": 10 / 22,
        "branch_mpki": 3,
        "l2c_misses": 300,
        "l2c_miss_rate": 300 / 1300,
        "l2c_miss_latency": (60 * 100 + 240 * 400) / 300,
        "dram_read_row_misses": 600,
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


def test_a_cache_that_champsim_does_not_print_has_no_misses(extrapolate):
    idle = "".join(line for line in champsim(1000, 0).splitlines(True) if "L2C" not in line)
    assert extrapolate(both(idle, champsim(4000, 60)), "l2c_misses") == 240
    cut = idle.partition("DRAM")[0]
    assert "no l2c_misses" in extrapolate(both(cut, champsim(4000, 60)), "l2c_misses")


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (champsim(1000, 10).partition("ChampSim completed")[0], "did not finish"),
        (champsim(1000, 10).partition("00\nCPU 0 Branch")[0], "did not finish"),
        (champsim(1000, 10, instructions=700), "instructions is 700"),
        ("*** Reached end of trace: a.xz\n" + champsim(1000, 10), "started it again"),
        (champsim(1000, 10) * 2, "several runs"),
        (champsim(1000, 10) + "CPU 1 cumulative IPC: 1 instructions: 9 cycles: 9\n", "2 cores"),
        (champsim_json(1000, 10, cores=2), "2 cores"),
        (champsim_json(1000, 10)[:-9], "cut short"),
        (sniper(1000, 10).replace("600 | 400", "0 | 0"), "never reached"),
        (sniper(1000, 10).replace("600", "1600"), "instructions is 2,000"),
        (sniper(1000, 10).replace("1000 | 1000", "1000 | 500"), "clocks differ"),
        (scarab(1000, {}, core=1), "core 1"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_what_is_not_the_region_is_refused(extrapolate, output, message):
    assert message in extrapolate(both(output, champsim(4000, 60)), "cycles")


def test_snipers_cores_share_one_elapsed_time(extrapolate):
    found = estimates(extrapolate(both(sniper(1000, 10), sniper(4000, 60), "sim.out")))
    wanted = {"cycles": 22000, "instructions": 10000, "l1d_miss_rate": 0.15, "dram_latency_ns": 340}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


def test_scarabs_files_join_and_leave_out_the_warm_up(extrapolate):
    files = {}
    for group, statistics in {
        "core": lambda n: {"NODE_CYCLE": f"{n}  {n + 7000}", "TOPDOWN_MEM_BOUND": f"{n}  {n}"},
        "memory": lambda n: {"DCACHE_MISS": f"{n // 100}  -nan%  999  5.000%"},
    }.items():
        files |= both(*(scarab(n, statistics(n)) for n in (1000, 4000)), f"{group}.stat.0.out")
    result = extrapolate(files, "ipc", "DCACHE_MISS/instructions", "TOPDOWN_MEM_BOUND")
    assert list(estimates(result).values()) == pytest.approx([10 / 22, 0.022, 7 / 22])
    assert result["runs"] == 1


def test_scarabs_header_runs_on_when_statistics_are_cleared(extrapolate):
    outputs = [
        scarab(
            n, {"NODE_CYCLE": f"{n}  {n + 7000}", "NODE_INST_COUNT": "1000  1500"}, periodic=False
        )
        for n in (1000, 4000)
    ]
    assert extrapolate(both(*outputs), "cycles") == 22000
    assert "describes the warm-up" in extrapolate(both(*outputs, "core.stat.0.out.warmup"), "ipc")


def test_scarabs_csv(extrapolate):
    outputs = [
        f"Core, 0, 0\nCumulative_Cycles, 0, 9000\nCumulative_Instructions, 0, 1500\n"
        f"Periodic_Cycles, 0, {n}  \nPeriodic_Instructions, 0, 1000\n"
        f"L1_MISS_count, 3,   {n // 100}\nL1_MISS_pct, 3, 1.5\nL1_MISS_total_count, 3, 999\n"
        for n in (1000, 4000)
    ]
    found = estimates(extrapolate(both(*outputs, "memory.stat.0.csv")))
    assert (found["cycles"], found["L1_MISS"]) == (22000, 220)
