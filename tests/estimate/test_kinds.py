"""A rate is weighted by what it is a rate of. The regions' multipliers are 6 and 4."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from phasepoint.backends.ncu.units import with_divisors
from phasepoint.cli import main
from phasepoint.support.errors import InputError

BARE = "region,first_slice,last_slice,weight,multiplier\n0,0,0,0.6,6\n1,1,1,0.4,4\n"


def table(**columns):
    return pd.DataFrame(columns).to_csv(index_label="region")


@pytest.mark.parametrize(
    ("name", "values", "others", "right"),
    [
        ("cpi", [0.5, 2], {}, 1.1),
        ("ipc", [2, 0.5], {}, 1 / 1.1),
        ("MeanIPC", [2, 0.5], {}, 1 / 1.1),
        ("Instructions per cycle", [2, 0.5], {}, 1 / 1.1),
        ("insts/cycle", [2, 0.5], {}, 1 / 1.1),
        ("L2 MPKI", [1, 6], {}, 3),
        ("IPC", [80, 40], {"cycles": [10, 35]}, 52),
        ("CPI", [80, 40], {"Instructions": [10, 35]}, 52),
        ("cpi", [2, 4], {"cycles": [20, 140]}, 3.4),
        ("l2_miss_rate", [0.8, 0.4], {"l2_accesses": [10, 35], "l1_accesses": [1, 1]}, 0.52),
        ("L2MissRate", [0.8, 0.4], {"L2Misses": [8, 14]}, 0.52),
        ("bytes_per_request", [80, 40], {"requests": [10, 35]}, 52),
        ("Bandwidth (GB/s)", [80, 40], {"wall_ns": [10, 35]}, 52),
        ("bytes/s", [80, 40], {"time": [10, 35]}, 52),
        ("occupancy", [80, 40], {"cycles": [10, 35]}, 52),
        ("power_w", [80, 40], {"seconds": [10, 35]}, 52),
        ("dram__bytes.sum.per_second", [80, 40], {"gpu__time_duration.sum": [10, 35]}, 52),
        ("lts__t_sector_hit_rate.pct", [80, 40], {"lts__t_sectors.sum": [10, 35]}, 52),
        ("gpc__cycles_elapsed.max", [80, 40], {}, 640),
        ("total_latency", [80, 40], {}, 640),
        ("energy", [0.5, 2], {}, 11),
    ],
)
def test_a_columns_kind_follows_from_its_name(extrapolate, name, values, others, right):
    assert extrapolate(table(**{name: values}, **others), name) == right


def test_simpoints_weights_say_that_slices_are_of_one_length(extrapolate):
    assert extrapolate(table(cpi=[0.5, 2]), "cpi", regions=BARE) == 1.1
    uneven = BARE.replace("0.6,", "0.9,").replace("0.4,", "0.1,")
    assert "Add the columns" in extrapolate(table(cpi=[0.5, 2]), "cpi", regions=uneven)


@pytest.mark.parametrize(
    "name", ["avg_latency", "latency", "HitRate", "Busy [%]", "max_rss", "bandwidth", "wobble"]
)
def test_a_kind_that_cannot_be_told_is_asked_for(extrapolate, name):
    assert "Say what it is with --kind" in extrapolate(table(**{name: [0.5, 2]}), name)


@pytest.mark.parametrize(
    ("kind", "right"),
    [
        ("count", 11),
        ("rate:n", 310 / 200),
        ("wobble=rate:slices", 1.1),
        ("inverse:instructions", 10 / 14),
        ("level", 1.1),
    ],
)
def test_the_user_may_give_the_kind(extrapolate, kind, right):
    text = table(wobble=[0.5, 2], n=[10, 35], wall_ns=[1, 1])
    assert extrapolate(text, "wobble", flags=f"--kind {kind}") == right


def test_a_rate_is_no_side_of_a_ratio(extrapolate):
    assert "ipc does not add up" in extrapolate(table(ipc=[1, 2], n=[1, 1]), "ipc/n")


@settings(
    derandomize=True,
    deadline=None,
    max_examples=15,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.integers(1, 10**9), min_size=4, max_size=4))
def test_a_rate_is_the_ratio_of_its_counts(extrapolate, numbers):
    instructions, cycles = np.reshape(numbers, (2, 2))
    right = (instructions @ [6, 4]) / (cycles @ [6, 4])
    for known in ({"cycles": cycles}, {"instructions": instructions}):
        assert extrapolate(table(ipc=instructions / cycles, **known), "ipc") == right
        assert extrapolate(table(cpi=cycles / instructions, **known), "cpi") == 1 / right


def test_a_rate_has_the_interval_of_that_ratio(extrapolate):
    random = np.random.default_rng(0)
    shares = random.integers(100, 900, 200)
    Path("cpu.bb").write_text("".join(f"T:1:{n} :2:{1000 - n}\n" for n in shares))
    assert main(["select", "--vectors=cpu.bb", "--regions=12", "--output=chosen.csv"]) == 0
    cycles = 1000 + shares + random.integers(0, 100, 200)
    columns = pd.DataFrame({"instructions": 1000, "cycles": cycles, "ipc": 1000 / cycles})
    text, regions = columns.to_csv(index_label="slice"), Path("chosen.csv").read_text()
    ipc, ratio = extrapolate(text, "ipc", "instructions/cycles", regions=regions)[
        "metrics"
    ].values()
    assert ipc["low"] < 200_000 / cycles.sum() < ipc["high"]
    assert (ipc["low"], ipc["high"]) == pytest.approx((ratio["low"], ratio["high"]))
    assert "95% interval" in extrapolate.printed


def test_all_metrics_are_printed_and_saved(extrapolate):
    found = extrapolate(table(cycles=[500, 2000], ipc=[2, 0.5], avg=[1, 2], note=["a", "b"]))
    assert {name: one["kind"] for name, one in found["metrics"].items()} == {
        "cycles": "count",
        "ipc": "rate",
    }
    assert list(found["left_out"]) == ["avg", "note"]
    assert extrapolate.printed.startswith("cycles: 11,000\nipc: 0.9090909, weighted by cycles\n")
    words = "extrapolate --regions regions.csv --measurements run.csv --output all.csv"
    assert main([*words.split(), "--metric", "cycles", "cycles/cycles"]) == 0
    saved = pd.read_csv("all.csv", index_col="metric")
    assert saved["estimate"].to_dict() == {"cycles": 11000, "cycles/cycles": 1}


def test_nsight_compute_also_collects_what_a_rate_needs():
    assert with_divisors(["a__b.sum/c__d.sum", "a__b.sum"]) == ["a__b.sum", "c__d.sum"]
    assert with_divisors(["dram__bytes.sum.per_second"])[1:] == ["gpu__time_duration.sum"]
    assert with_divisors(["lts__t_sector_hit_rate.pct"])[1:] == ["lts__t_sectors.sum"]
    occupancy = "sm__warps_active.avg.pct_of_peak_sustained_active"
    assert with_divisors([occupancy])[1:] == ["sm__cycles_active.avg"]
    with pytest.raises(InputError, match="Ask for the two counters"):
        with_divisors(["lts__average_gcomp_input_sector_success_rate.pct"])


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("cycles", [1000, 4000], [900, 1500]),
        ("cycles", [1000, 4000], [950, 3500]),
        ("wall_ns", [1000, 4000], [500, 2000]),
    ],
)
def test_two_designs_are_not_repeats(extrapolate, name, one, other):
    files = {"a.csv": table(**{name: one}), "b.csv": table(**{name: other})}
    assert "more than repeated runs do" in extrapolate(files, name)
    assert "more than repeated runs do" in extrapolate(files)
    assert extrapolate(files, name, flags="--repeats") == np.mean([one, other], axis=0) @ [6, 4]


def test_no_metric_of_two_designs_is_averaged(extrapolate):
    files = {
        "a.csv": table(loads=[9, 9], misses=[1, 1]),
        "b.csv": table(loads=[9, 9], misses=[5, 5]),
    }
    assert "more than repeated runs do" in extrapolate(files)


def test_a_stall_does_not_make_another_design(extrapolate):
    files = {"a.csv": table(wall_ns=[100, 100]), "b.csv": table(wall_ns=[110, 9000])}
    assert extrapolate(files, "wall_ns") == 18_830


def test_the_pipelines_own_runs_are_repeats_on_any_machine(extrapolate):
    Path("workload.json").touch()
    files = {"timing/run1.csv": table(wall_ns=[1, 1]), "timing/run2.csv": table(wall_ns=[5, 5])}
    assert extrapolate(files, "wall_ns") == 30


def test_percentages_do_not_add_up_whatever_their_name(extrapolate):
    assert "it is a percentage" in extrapolate(table(misses=["80%", "40%"]), "misses")
