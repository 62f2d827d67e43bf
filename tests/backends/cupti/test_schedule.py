"""Which launches are counted in bursts. rehearse.cpp charges 1 ms and 30 times its time for one."""

import subprocess
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="module")
def counted(root, tmp_path_factory):
    program = tmp_path_factory.mktemp("schedule") / "rehearse"
    source = Path(__file__).with_name("rehearse.cpp")
    subprocess.run(["g++", "-std=c++17", f"-I{root}/native", source, "-o", program], check=True)

    def run(lines):
        answers = subprocess.check_output([program], input="\n".join(lines).encode())
        return np.frombuffer(answers, np.uint8) == ord("1")

    return run


def test_a_short_program_is_counted_whole(counted):
    assert counted(["a 5 10", "b 9 10", "a 70 10", "stopwatch", "c 1 10", "stopwatch"]).all()


def test_a_steady_loop_is_counted_a_few_times_and_a_late_kernel_at_once(counted):
    found = counted([f"k{n % 20} 100 50" for n in range(200_000)] + ["late 1 1"])
    assert found[:20].all()
    assert found[-1]
    assert found[100_000:].any() or found[25_000:100_000].any()
    assert found.mean() < 0.002


@pytest.mark.parametrize("varied", ["{} 50", "100 {}"], ids=["counts", "times"])
def test_a_kernel_that_varies_is_counted_more_but_within_the_budget(counted, varied):
    sizes = np.random.default_rng(0).integers(10, 90, 200_000)
    found = counted(f"k {varied.format(size)}" for size in sizes)
    assert found.sum() > 10 * counted(["k 100 50"] * len(sizes)).sum() / 2
    assert found[-20_000:].any()
    assert found.sum() * 2.5e-3 < 0.1 * len(sizes) * 50e-6


def test_a_tuners_trials_are_left_alone(counted):
    trials = [line for n in range(50) for line in (f"trial{n} 9 500", "stopwatch")]
    found = counted(trials + ["trial7 9 500", "stopwatch"] * 4000)
    assert not found[3:50].any()
    assert found[50:].any()
