"""What gem5, Accel-Sim and Nsight Compute hide in their output. The multipliers are 6 and 4."""

import pytest

BARE = "region,first_slice,last_slice,weight,multiplier\n0,0,0,0.6,6\n1,1,1,0.4,4\n"


def dump(*lines, instructions=1000, ticks=10):
    lines = (f"simTicks {ticks} # (Tick)", f"simInsts {instructions} # (Count)", *lines)
    return "\n".join(["--- Begin Simulation Statistics", *lines, "--- End Simulation Statistics\n"])


def gem5(first, second):
    return {"region-0/stats.txt": first, "region-1/stats.txt": second}


@pytest.mark.parametrize(
    ("rate", "unit", "divisor"),
    [
        ("s.l2.overallAvgMissLatency::total", "((Tick/Count))", "s.l2.overallMisses::total"),
        ("s.l2.ReadReq_avg_miss_latency::total", "", "s.l2.ReadReq_misses::total"),
        ("s.l2.ReadReq.mshrMissRate::cpu.data", "(Ratio)", "s.l2.ReadReq.accesses::cpu.data"),
        ("s.cpu.iew.anything", "((Count/Cycle))", "s.cpu.numCycles"),
        ("s.cpu.fetchStats0.branchRate", "(Ratio)", "s.cpu.numCycles"),
        ("s.cpu.numIssuedDist::mean", "(Count)", "s.cpu.numIssuedDist::samples"),
        ("s.dram.avgQLat", "((Tick/Count))", "s.dram.readBursts"),
        ("s.dram.bwRead::total", "((Byte/Second))", "simTicks"),
        ("s.dram.rank0.averagePower", "(Watt)", "simTicks"),
        ("s.clk_domain.clock", "(Tick)", "simTicks"),
    ],
)
def test_gem5_rates(extrapolate, rate, unit, divisor):
    dumps = (dump(f"{rate} {v} # {unit}", f"{divisor} {n} #") for v, n in ((80, 10), (40, 35)))
    assert extrapolate(gem5(*dumps), rate) == 52


@pytest.mark.parametrize("line", ["a.b 1 # ((Tick/Count))", "a.b::stdev 1 #", "a.b 1 # mean of x"])
def test_a_gem5_rate_of_something_unknown_is_asked_for(extrapolate, line):
    assert "--kind" in extrapolate(gem5(dump(line), dump(line)), line.split()[0])


def test_what_gem5_leaves_out_is_zero(extrapolate):
    busy = dump("l2.overallMisses::total 25 #", "l2.overallAvgMissLatency::total 70 #")
    assert extrapolate(gem5(dump(), busy), "overallMisses::total") == 100
    assert extrapolate(gem5(dump(), busy), "overallAvgMissLatency::total") == 70
    assert extrapolate({"stats.txt": dump() + busy}, "overallMisses::total") == 100
    assert "numCycles is 0" in extrapolate(gem5(dump(), dump("cpu.numCycles 5 #")), "numCycles")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (dump(instructions=100), "ended before region 1 did"),
        (
            dump(instructions=100) + dump(instructions=700),
            "simInsts is 700, but region 1 has 1,000",
        ),
        (dump(instructions=1100), "may include the warm-up"),
    ],
)
def test_a_dump_must_be_as_long_as_its_region(extrapolate, second, message):
    assert message in extrapolate(gem5(dump(instructions=100) + dump(), second), "simTicks")


def test_a_warm_up_as_long_as_the_region_is_not_taken_for_it(extrapolate):
    files = gem5(dump() + dump(), dump())
    assert "ended before region 1" in extrapolate(files, "simTicks", regions=BARE)


def test_instruction_counts_that_ran_on_or_differ_by_leave(extrapolate):
    text = dump(instructions=100) + dump(instructions=1100)
    assert extrapolate(gem5(text, text), "simInsts") == 10_000
    # Old releases print a core's count twice.
    text = dump() + dump("c.committedInsts 100 #", "c.commit.committedInsts 100", instructions=1100)
    assert extrapolate(gem5(text, text), "simInsts", regions=BARE) == 1000
    files = gem5(dump(), dump(instructions=1100))
    assert extrapolate(files, "simTicks", flags="--instruction-tolerance 10") == 100


def test_the_empty_dump_at_gem5s_exit_is_not_the_region(extrapolate):
    text = dump("finalTick 10 #") + dump("finalTick 10 #", ticks=0)
    assert extrapolate(gem5(text, text), "simTicks") == 100


def test_two_simulations_that_differ_at_all_are_two_designs(extrapolate):
    files = {"a.txt": dump(ticks=100) + dump(ticks=100), "b.txt": dump(ticks=96) + dump(ticks=106)}
    files["c.txt"] = files["a.txt"]
    assert "more than repeated runs do" in extrapolate(files, "simInsts")


def accel_sim(*blocks, traces=(1, 2)):
    text = "".join(f"Processing kernel ./kernel-{trace}.traceg\n" for trace in traces)
    for uids, cycles, *lines in blocks:
        text += f"kernel_name = k \nkernel_launch_uid = {uids} \ngpu_sim_cycle = {cycles}\n"
        text += "".join(f"{line}\n" for line in lines)
    return text + "GPGPU-Sim: *** exit detected ***\n"


def test_accel_sim_rates(extrapolate):
    def block(uid, cycles, value, accesses, misses):
        rates = (
            f"gpu_occupancy = {value}.0000% ",
            f"L2_BW  =  {value}.0 GB/Sec",
            "L2_BW_total = 1.5",
        )
        cache = f"L2_total_cache_accesses = {accesses}", f"L2_total_cache_misses = {misses}"
        return (
            uid,
            cycles,
            *rates,
            *cache,
            "L2_total_cache_miss_rate = 0.5",
            "n_act = 1",
            "n_act = 2",
        )

    log = accel_sim(block(1, 10, 80, 10, 8), block(2, 35, 40, 45, 22))
    for metric in ("gpu_occupancy", "L2_BW", "L2_BW_total"):
        assert extrapolate(log, metric) == 52
    assert extrapolate(log, "L2_total_cache_miss_rate") == 0.52
    assert "for each memory channel" in extrapolate(log, "n_act")


@pytest.mark.parametrize("second", ["2", ""])
def test_overlapping_kernels_count_only_together(extrapolate, second):
    log = accel_sim(("1 2", 1000), (second, 200), (3, 7), traces=(1, 2, 3))
    assert "kernel 1, of region 0, overlaps kernel 2" in extrapolate(log, "gpu_sim_cycle")
    both = BARE.replace("0,0,0,", "0,0,1,").replace("1,1,1,", "1,2,2,")
    assert extrapolate(log, "gpu_sim_cycle", regions=both) == 7228


@pytest.mark.parametrize("in_name", [False, True])
def test_counters_that_run_on_within_each_stream(extrapolate, in_name):
    def block(uid, stream, hits):
        if in_name:
            return uid, 1, f"\tL2_cache_stats_breakdown[Stream_{stream}][R][HIT] = {hits}"
        return (
            uid,
            1,
            f"kernel_stream_id = {stream}",
            f"\tL2_cache_stats_breakdown[R][HIT] = {hits}",
        )

    log = accel_sim(block(1, 7, 10), block(2, 8, 30), block(3, 7, 50), traces=(1, 2, 3))
    regions = BARE.replace("0,0,0,", "0,2,2,")
    assert extrapolate(log, "L2_cache_stats_breakdown[R][HIT]", regions=regions) == 6 * 40 + 4 * 30


def test_jobs_that_share_a_warm_up_are_one_run(extrapolate):
    files = {
        "a.log": accel_sim((1, 999), (2, 10), traces=(1, 2)),
        "b.log": accel_sim((1, 999), (2, 35), traces=(1, 3)),
    }
    assert extrapolate(files, "gpu_sim_cycle", regions=BARE.replace("0,0,0,", "0,2,2,")) == 250


def ncu(*metrics):
    rows = (
        f'"{launch}","k","Section","{name}","{unit}","{values[launch]}"\n'
        for launch in range(len(metrics[0]) - 2)
        for name, unit, *values in metrics
    )
    return (
        '"ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value"\n'
        + "".join(rows)
    )


TIME = ("Duration", "us", 10, 35)


@pytest.mark.parametrize(
    ("name", "unit", "others", "right"),
    [
        ("Achieved Occupancy", "%", [TIME], 52),
        ("Achieved Occupancy", "%", [("SM Active Cycles", "cycle", 10, 35)], 52),
        ("L1/TEX Cache Throughput", "%", [TIME], 52),
        ("SM Frequency", "Ghz", [TIME], 52e9),
        ("Memory Throughput", "Gbyte/s", [TIME], 52e9),
        ("Registers Per Thread", "register/thread", [TIME], 52),
        (
            "Warp Cycles Per Issued Instruction",
            "cycle",
            [("Issued Instructions", "inst", 10, 35)],
            52,
        ),
        ("Avg. Executed Instructions Per Scheduler", "inst", [TIME], 640),
        ("sm__cycles_active.avg", "cycle", [], 640),
    ],
)
def test_nsight_compute_kinds(extrapolate, name, unit, others, right):
    assert extrapolate(ncu((name, unit, 80, 40), *others), name) == right


def test_nsight_compute_spellings(extrapolate):
    assert extrapolate(ncu(("gpu__time_duration", "nsecond", 100, 200)), "gpu_ns") == 1400
    assert extrapolate(ncu(("Cycles", "cycle", "14.805", "1.000")), "Cycles") == 92_830
    text = ncu(("L1/TEX Bytes", "byte", 800, 1400), TIME, ("L2 Hit Rate", "%", 80, 40))
    assert extrapolate(text, "L1/TEX Bytes/Duration") == 0.052
    assert "a rate of lts__t_sectors.sum" in extrapolate(text, "L2 Hit Rate")


def test_a_regions_own_file_must_have_all_its_launches(extrapolate):
    files = {"region-0.csv": ncu(TIME[:3]), "region-1.csv": ncu(TIME[:3])}
    longer = BARE.replace("1,1,1,", "1,1,2,")
    assert "but region 1 has 2" in extrapolate(files, "gpu_ns", regions=longer)
