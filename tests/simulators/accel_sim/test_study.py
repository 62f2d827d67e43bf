"""Regions against the whole run, in a stand-in and, where one is named, in a real build."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from phasepoint.simulators.accel_sim import AccelSim
from phasepoint.simulators.accel_sim.warmup import launch_price
from phasepoint.simulators.design import Job, Source
from phasepoint.support.errors import InputError

BUILD = os.environ.get("PHASEPOINT_TEST_ACCEL_SIM")
needs_build = pytest.mark.skipif(
    not BUILD, reason="PHASEPOINT_TEST_ACCEL_SIM does not name a built accel-sim-framework"
)


@pytest.fixture
def prepare(tmp_path):
    def run(designs, trace, numbers):
        source = Source(tmp_path, 1, trace)
        slices = AccelSim().profile(designs, source, None)[1]
        captures = {number: tmp_path / f"captured/{number}" for number in numbers}
        AccelSim().capture(designs, source, slices, captures, None)
        return slices, captures

    return run


@pytest.mark.parametrize("memories", ["1", "2", "64"])
def test_a_region_starts_as_in_the_whole_run(design, make_run, prepare, simulate, memories):
    given, trace = design("-gpgpu_n_mem", memories), make_run(24, seed=int(memories))
    slices, captures = prepare([given], trace, range(0, 24, 3))
    whole, folder = simulate(given, slices, None, trace=trace)
    true = pd.read_csv(folder / "slices.csv", index_col="slice")
    assert whole.counts["cycles"] == true.cycles.sum()
    for number, capture in captures.items():
        outcome = simulate(given, slices, number, capture, trace)[0]
        assert outcome.counts["cycles"] == true.cycles[number]
        assert not outcome.doubts
        # A cache that nothing fills needs only the region's own lines, each read and written.
        accesses = outcome.warmup - launch_price(slices)
        assert memories != "64" or accesses <= 2 * slices.instructions[number]


def test_selection_is_told_that_a_full_cache_costs_more_to_warm(design, make_run, prepare):
    slices = prepare([design()], make_run(24), [0])[0]
    small, large = (design("-gpgpu_n_mem", memories) for memories in ("1", "64"))
    lines = [AccelSim().warmups(slices, d)[-1] - launch_price(slices) for d in (small, large, None)]
    assert lines == [2 * 32, 0, 0]


def test_caches_that_the_warm_up_does_not_reach_widen_the_interval(
    design, make_run, prepare, simulate
):
    given, trace = design("-gpgpu_flush_l1_cache", "0"), make_run(1, seed=2)
    slices, captures = prepare([given], trace, [0])
    outcome = simulate(given, slices, 0, captures[0], trace)[0]
    assert outcome.doubts["cycles"] == 20 * outcome.counts["L2_total_cache_misses"] > 0
    assert outcome.warmup == slices.instructions[0]


@pytest.mark.parametrize(("number", "launch"), [(None, 2), (4, 5)])
def test_a_crash_names_its_launch(design, make_run, prepare, simulate, number, launch):
    given, trace = design("-abort_in", "k2"), make_run(6)
    slices, captures = prepare([given], trace, [4])
    said = rf"signal \(Aborted\) in launch {launch} \(kernel-{launch}.traceg\).*\n.*active.any"
    with pytest.raises(InputError, match=said):
        simulate(given, slices, number, captures.get(number), trace)


@pytest.fixture
def recorded(design, make_run, prepare, tmp_path):
    """Reads a real log of three launches, as `change` leaves it."""

    def outcome(change=str, status=0, name="three_launches", **settings):
        trace = make_run(3)
        slices = prepare([design()], trace, [0])[0]
        job = Job("w", Source(tmp_path, 1, trace), slices, None, tmp_path, None, {})
        AccelSim().command(design(), job)
        log = gzip.decompress(Path(__file__).with_name(f"{name}.log.gz").read_bytes())
        (tmp_path / "accel-sim.log").write_text(change(log.decode()))
        (tmp_path / "status").write_text(f"{status}\n")
        return AccelSim().outcome(design(**settings), job)

    return outcome


def test_a_real_log_gives_counts_and_rates(recorded):
    outcome = recorded(metrics=["gpgpu_n_store_insn", "averagemflatency", "typo"])
    assert outcome.counts["cycles"] == 2545 + 3853 + 3820
    assert outcome.rates["gpu_ipc"] == (480 + 736 + 736, 10218)
    assert outcome.counts["gpgpu_n_store_insn"] == 928
    assert outcome.rates["L2_total_cache_miss_rate"] == (204, 232)
    assert outcome.left_out == {
        "averagemflatency": "it is not a running count",
        "typo": "the log lacks it",
    }


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"change": lambda log: log[: log.rindex("kernel_name")]}, "stopped early in launch 3"),
        ({"change": lambda log: log[:-5000]}, "cut short"),
        ({"change": lambda log: log.replace("insn = 480", "insn = 448")}, "448 of the 480"),
        ({"name": "deadlocked", "status": 134}, r"launch 3 \(kernel-3.traceg\).*\n.*deadlock"),
        ({"status": 137}, "Killed"),
    ],
)
def test_a_real_log_that_ends_early_gives_no_outcome(recorded, how, message):
    with pytest.raises(InputError, match=message):
        recorded(**how)


def real_arguments():
    simulator = Path(BUILD, "gpu-simulator")
    shutil.copy(simulator / "bin/release/accel-sim.out", "bin/accel-sim.out")
    parts = ["gpgpu-sim/configs/tested-cfgs/SM7_QV100/gpgpusim.config"]
    parts += ["configs/tested-cfgs/SM7_QV100/trace.config"]
    Path("gpgpusim.config").write_text("\n".join((simulator / p).read_text() for p in parts))
    return ["-gpgpu_n_clusters", "8", "-gpgpu_n_mem", "8", "-gpgpu_kernel_launch_latency", "0"]


@needs_build
def test_a_real_l2_under_pressure_starts_as_in_the_whole_run(design, make_run, prepare, simulate):
    given = design(*real_arguments(), "-gpgpu_cache:dl2", "S:32:128:4,L:B:m:L:P,A:192:4,32:0,32")
    trace = make_run(30, lines=500, blocks=16)
    slices, captures = prepare([given], trace, range(10, 30))
    true = pd.read_csv(simulate(given, slices, None, trace=trace)[1] / "slices.csv")[10:]
    found = pd.DataFrame(
        simulate(given, slices, *item, trace)[0].counts for item in captures.items()
    )
    print(found.join(true.reset_index(), rsuffix=" true").filter(regex="cycles|dram").to_string())
    assert np.ptp(true["total dram reads"]) > 1000
    assert found.cycles.sum() == pytest.approx(true.cycles.sum(), rel=0.02)
    assert found["total dram reads"].sum() == pytest.approx(
        true["total dram reads"].sum(), rel=0.05
    )


@needs_build
def test_a_real_build_runs_a_study(phasepoint, tools_config, tools, make_run, tmp_path):
    more = real_arguments()
    v100 = {"simulator": "accel-sim", "binary": "bin/accel-sim.out"}
    designs = {
        name: v100 | {"arguments": ["-config", "gpgpusim.config", *more, "-dram_latency", latency]}
        for name, latency in {"near": 100, "far": 400}.items()
    }
    config = yaml.safe_load(tools_config.read_text()) | {"designs": designs}
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    words = [f"--trace={make_run(20, arrays=40)}", "--regions=6", "--validate", "--cores=1"]
    phasepoint("run", "w", *words, cwd=tmp_path)
    found = json.loads(Path("results/w/designs.json").read_text())["designs"]
    ratio = found["far"]["ratios"]["cycles"]
    assert 1 < ratio["low"] < ratio["full"] < ratio["high"]
