"""Simulators' and profilers' own output, through `phasepoint extrapolate`."""

import json

import pytest
from phasepoint.cli import main

# The estimate is 10 times slice 1 plus 2 times slice 4.
REGIONS = "region,first_slice,last_slice,weight,multiplier\n0,1,1,0.8,10\n1,4,4,0.2,2\n"


@pytest.fixture
def extrapolate(tmp_path, capsys):
    """The estimate, or the error's message."""

    def run(metric, files, regions=REGIONS):
        for name, text in {"regions.csv": regions, **files}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        output = tmp_path / "estimate.json"
        output.unlink(missing_ok=True)
        words = ["--regions", tmp_path / "regions.csv", "--metric", metric, "--output", output]
        words += ["--measurements", *(tmp_path / name for name in files)]
        if main(["extrapolate", *map(str, words)]):
            assert not output.exists()
            return capsys.readouterr().err
        return json.loads(output.read_text())["estimate"]

    return run


def dump(cycles, clock, instructions=100, total=100):
    return (
        "\n---------- Begin Simulation Statistics ----------\n"
        f"simTicks {cycles * 10} # Number of ticks simulated (Tick)\nfinalTick {clock * 10} #\n"
        f"simInsts {total} #\nsystem.cpu.numCycles    {cycles}  # cycles\nsystem.cpu.cpi nan #\n"
        f"system.cpu.commitStats0.numInsts {instructions} #\n"
        "system.l1.misses::total 1 #\nsystem.l2.misses::total 2 #\n"
        "\n---------- End Simulation Statistics   ----------\n"
    )


def warmed(cycles):
    return dump(7, 1007, 50, 50) + dump(cycles, 1007 + cycles, 100, 150)


def test_gem5_regions_by_order_by_name_and_in_one_file(extrapolate):
    for files in (
        {"a/stats.txt": warmed(300), "b/stats.txt": dump(50, 50)},
        {"region-1/stats.txt": warmed(50), "region-0/stats.txt": warmed(300)},
        {"stats.txt": dump(300, 400) + dump(50, 900)},
    ):
        assert extrapolate("numCycles", files) == 3100
        assert extrapolate("simInsts/system.cpu.numCycles", files) == pytest.approx(1200 / 3100)


@pytest.mark.parametrize(
    ("metric", "text", "message"),
    [
        ("numCycles", warmed(50)[:-30], "a dump has no end"),
        ("numCycles", dump(7, 7) + dump(50, 50), "dump 2 includes dump 1"),
        ("numCycle", warmed(50), "The nearest are: system.cpu.numCycles"),
        ("misses::total", warmed(50), "may mean system.l1.misses::total, system.l2.misses::total"),
        ("numCycles", "", "is empty"),
    ],
)
def test_faulty_gem5_statistics(extrapolate, metric, text, message):
    assert message in extrapolate(metric, {"region-0/stats.txt": text})


def accel_log(*kernels):
    text, total = "Accel-Sim [build accelsim-commit-0]\n-gpgpu_n_clusters 80\n", 0
    for uid, (trace, cycles) in enumerate(kernels, 1):
        total += cycles
        text += (
            f"Processing kernel ./traces/kernel-{trace}-ctx_0x55aa.traceg.xz\n-kernel name = k\n"
            f"kernel_name = k \nkernel_launch_uid = {uid} \ngpu_sim_cycle = {cycles}\n"
            f"gpu_tot_sim_cycle = {total}\navg_latency =    1.5\n"
            f"\tL2_cache_stats_breakdown[GLOBAL_ACC_R][HIT] = {total * 2}\n"
        )
    return text + "GPGPU-Sim: *** exit detected ***\n"


def test_accel_sim_goes_by_trace_id_and_passes_over_warm_up(extrapolate):
    one = {"sim.log": accel_log((1, 999), (2, 300), (4, 999), (5, 50))}
    apart = {"b.log": accel_log((5, 50)), "a.log": accel_log((1, 999), (2, 300))}
    for files in (one, apart):
        assert extrapolate("gpu_sim_cycle", files) == 3100
        assert extrapolate("gpu_tot_sim_cycle", files) == 3100
        assert extrapolate("L2_cache_stats_breakdown[GLOBAL_ACC_R][HIT]", files) == 6200


@pytest.mark.parametrize(
    ("metric", "text", "message"),
    [
        ("gpu_sim_cycle", accel_log(), "no kernel was simulated"),
        ("gpu_sim_cycle", accel_log((2, 300)), "slice 4: no gpu_sim_cycle"),
        ("gpu_sim_cycle", accel_log((2, 3), (2, 5)), "kernel id 2 was simulated twice"),
        ("gpu_sim_cycle", accel_log((2, 3)) + accel_log((5, 5)), "one whole simulation"),
        ("gpu_sim_cycle", accel_log((2, 300)).partition("00\ngpu_tot")[0], "cut short"),
        ("avg_latency", accel_log((2, 3), (5, 5)), "not a running count"),
        (
            "gpu_sim_cycle",
            accel_log((2, 3), (5, 5)) + "GPGPU-Sim: ** break due to reaching the maximum cycles\n",
            "stopped early",
        ),
    ],
)
def test_faulty_accel_sim_logs(extrapolate, metric, text, message):
    assert message in extrapolate(metric, {"sim.log": text})


def ncu_details(*durations, frequency="1.41"):
    text = (
        '==PROF== Connected to process 1\nprogram says "hi\n'
        '"ID","Kernel Name","Section Name","Metric Name","Metric Unit","Metric Value"\n'
    )
    for launch, (unit, value) in enumerate(durations):
        text += f'"{launch}","k(int, int)","Speed","Duration","{unit}","{value}",\n'
        text += f'"{launch}","k(int, int)","Speed","SM Frequency","Ghz","{frequency}",\n'
    return text


def ncu_raw(megabytes):
    return (
        '"ID","Kernel Name","dram__bytes_read.sum","gpu__time_duration.sum"\n"","","Mbyte","us"\n'
        f'"0","k","{megabytes}","1.5"\n'
    )


def test_ncu_units_and_locales(extrapolate):
    first, second = ("usecond", "3.00"), ("ns", "1,500")
    for files in (
        {"all.csv": ncu_details(first, second)},
        {"joined.csv": ncu_details(first) + ncu_details(second)},
        {"region-1.csv": ncu_details(second), "region-0.csv": ncu_details(first)},
        {"grouped.csv": ncu_details(("ns", "3,000"), second, frequency="1")},
        {"whole.csv": ncu_details(second, first, first, first, second, first)},
        {"german.csv": ncu_details(("ns", "3.000"), ("ns", "1.500"), frequency="1,41")},
    ):
        assert extrapolate("gpu_ns", files) == 33_000
    files = {"a.csv": ncu_raw(0.5), "b.csv": ncu_raw(2)}
    assert extrapolate("dram__bytes_read.sum", files) == 9e6


def test_a_region_without_a_kernel_needs_no_gpu_measurement(extrapolate):
    regions = "region,first_slice,last_slice,weight,multiplier,end_marker,end_count,host_only\n"
    regions += "0,1,1,0.8,10,k,2,0\n1,4,4,0.2,1,EXIT,1,1\n"
    assert extrapolate("gpu_ns", {"region-0.csv": ncu_raw(1)}, regions) == 15_000
    assert extrapolate("gpu_sim_cycle", {"sim.log": accel_log((2, 30))}, regions) == 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("==PROF== Connected\n==WARNING== No kernels were profiled.\n", "profiled no kernel"),
        ("==PROF== Connected\n==ERROR== ERR_NVGPUCTRPERM\n", "line 2: Nsight Compute failed: ERR_"),
        (ncu_raw(1)[:-4], "line 3: the row is cut short"),
        (ncu_details(("ns", "n/a")), "region 0: no gpu_ns"),
        (ncu_raw(1), "region 1: no gpu_ns"),
    ],
)
def test_faulty_ncu_output(extrapolate, text, message):
    assert message in extrapolate("gpu_ns", {"region-0.csv": text})


TIMER = "0 GPU_Init : TSC 1000\n" + "".join(
    f"{at} OnRun k TSC {stamp - 5 * at - 5}\n{at} OnComplete k TSC {stamp}\n"
    for at, stamp in enumerate([1100, 1400, 1500, 1600, 1650])
)


def test_xpupoint_timer(extrapolate):
    files = {"gpu.onkernelperf.out": TIMER + "5 GPU_Fini : TSC 1700\n"}
    assert extrapolate("tsc_ticks", files) == 3100
    assert extrapolate("gpu_ticks", files) == 150
    assert "without a numbered GPU_Fini" in extrapolate("tsc_ticks", {"cut.out": TIMER})
    skipping = {"t.out": TIMER.replace("2 OnComplete", "3 OnComplete")}
    assert "line 7: expected the end of slice 2" in extrapolate("tsc_ticks", skipping)
    stamps = "GPU_Init : TSC 1\nWarmup end: TSC 100\nSimulation end: TSC {}\n"
    files = {"perf.r2.txt": stamps.format(150), "perf.r1.txt": stamps.format(400)}
    assert extrapolate("tsc_ticks", files) == 3100


@pytest.mark.parametrize("value", ["0", "-3", "inf", ""])
def test_an_impossible_time_gives_no_estimate(extrapolate, value):
    assert "run.csv, slice 4" in extrapolate(
        "wall_ns", {"run.csv": f"slice,wall_ns\n1,5\n4,{value}\n"}
    )
