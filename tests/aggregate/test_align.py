"""Runs that differ. Each slice's time here says which work it is, so a wrong pair shows."""

import json
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phasepoint.aggregate.align import Aligner
from phasepoint.formats.differences import Agreement, require_repeatable
from phasepoint.formats.long_tables import write_long_table
from phasepoint.formats.regions import Region
from phasepoint.support.errors import InputError

quick = settings(max_examples=40, derandomize=True, deadline=None)
STEP = [("conv", 100), ("norm", 10), ("conv", 300), ("norm", 20), ("gemm", 50), ("loss", 5)]
END = [("EXIT", 1)]


def align(profiled, timed, lengths=True):
    """The alignment, and the timed run's values and surplus for each of the profile's slices."""
    aligner = Aligner([name for name, _ in profiled], [name for name, _ in timed])
    ours, theirs = (np.array([ns for _, ns in run]) for run in (profiled, timed))
    found = aligner.align(ours if lengths else None, theirs)
    return found, *found.share_out(theirs, aligner.profiled)


def tuner(seed, kernels=("conv", "gemm", *(f"engine{n}" for n in range(30))), trials=150):
    random = np.random.default_rng(seed)
    order = np.random.default_rng(0).choice(kernels, trials).tolist()
    return [(name, 7) for name in order for _ in range(random.integers(1, 5))]


def times(run):
    return [ns for _, ns in run]


@pytest.mark.parametrize("steps", [95, 104])
def test_more_or_fewer_iterations_are_the_surplus(steps):
    profiled, timed = ([("read", 9), *STEP * n, ("write", 8), *END] for n in (100, steps))
    found, values, surplus = align(profiled, timed)
    shared = 1 + 6 * min(steps, 100)
    assert found.settled == 0 and (found.agreement[:shared] == Agreement.NUMBER).all()
    assert values[:shared].tolist() == times(profiled)[:shared]
    assert values.sum() == sum(times(profiled))
    assert values.sum() + surplus[1:-2].sum() == sum(times(timed))


@pytest.mark.parametrize("steps", [100, 103])
@pytest.mark.parametrize("seed", range(5))
def test_the_loop_is_found_after_a_tuner_that_tries_its_kernels(seed, steps):
    start = tuner(seed)
    profiled = [*start, *STEP * 100, *END]
    found, values, surplus = align(profiled, [*tuner(seed + 9), *STEP * steps, *END])
    assert abs(found.settled - len(start)) <= len(STEP)
    assert values[len(start) :].tolist() == times(profiled)[len(start) :]
    assert surplus[len(start) + 1 :].sum() == (steps - 100) * sum(times(STEP))


@pytest.mark.parametrize(
    "instead", [[("other", 300)], [("pad", 100), ("other", 200)], [("gemm", 300)]]
)
def test_another_choice_of_kernel_is_matched_by_position(instead):
    profiled = [*tuner(1), *STEP * 100, *END]
    found, values, surplus = align(
        profiled, [*tuner(2), *[*STEP[:2], *instead, *STEP[3:]] * 100, *END]
    )
    assert values[-595:].tolist() == times(profiled)[-595:] and not surplus[-595:].any()
    assert (found.agreement[-595:][2::6] == Agreement.POSITION).all()


def test_another_choice_for_layer_after_layer_is_matched_by_position():
    """No eight launches in a row agree, and both runs transpose equally often but elsewhere."""

    def run(engine, transposing):
        layers = (
            [
                *[("transpose", 0)] * (n == transposing),
                (f"{engine}{n}", 50 + n),
                ("norm", n),
                ("relu", 9),
            ]
            for n in range(1, 21)
        )
        return [one for layer in layers for one in layer] * 30 + END

    profiled = run("a", 2)
    found, values, _ = align(profiled, run("b", 17))
    steady = np.array([name in ("norm", "relu") for name, _ in profiled])
    assert values[steady].tolist() == np.array(times(profiled))[steady].tolist()
    assert not found.lonely.any()


def test_a_choice_that_also_moves_a_launch_keeps_its_time():
    profiled = STEP * 100 + END
    moved = [*STEP[:2], *STEP[3:5], ("other", 300), STEP[5]]
    _, values, surplus = align(profiled, moved * 100 + END)
    assert values.tolist() == times(profiled) and not surplus.any()


def test_inner_loops_that_vary_keep_each_step_with_its_own():
    def run(seed):
        inner = np.random.default_rng(seed).integers(30, 33, 40)
        steps = (
            [*[("a+0x1", 5), ("a+0x2", 6)] * n, ("a+0x3", 100 + at)] for at, n in enumerate(inner)
        )
        return [one for step in steps for one in step] + END

    found, values, _ = align(run(0), run(1))
    assert found.settled == 0 and values.tolist() == times(run(0))


def test_one_late_difference_does_not_make_start_up_of_all_before_it():
    timed = [*STEP * 60, *[("checkpoint", 9)] * 20, *STEP * 40, *END]
    found, _, surplus = align([*STEP * 100, *END], timed)
    assert found.settled == 0 and surplus.sum() == 180


def test_where_markers_are_all_alike_their_lengths_show_the_start_up():
    random = np.random.default_rng(0)

    def run(trials):
        lengths = np.r_[np.full(trials, 1e3), np.full(1000, 1e5)] * random.lognormal(
            0, 0.2, trials + 1000
        )
        return [("fft+0x1", int(ns)) for ns in lengths] + END

    for trials in (300, 2500):
        found, values, _ = align(run(900), run(trials))
        assert 890 <= found.settled <= 900 + 0.15 * abs(trials - 900) and values[900:-1].min() > 3e4


def test_a_work_queue_keeps_no_order_and_is_matched_by_call():
    def run(seed, tasks):
        return [(f"q+0x{n}", n) for n in np.random.default_rng(seed).integers(1, 9, tasks)] + END

    _, values, _ = align(run(0, 20_000), run(1, 20_100))
    assert values.tolist() == times(run(0, 20_000))


@pytest.mark.parametrize(
    "timed",
    [STEP * 130, STEP * 70, [(f"{name}2", ns) for name, ns in STEP] * 100],
    ids=["longer", "shorter", "other"],
)
def test_a_run_that_differs_much_is_refused_with_the_cause(timed):
    with pytest.raises(InputError, match=r"conv differs most, with 200 calls.*cudnn\.benchmark"):
        align([*STEP * 100, *END], timed + END)


def test_a_loop_that_differs_much_is_not_taken_for_start_up():
    output = [*[("write", 20)] * 100, *END]
    with pytest.raises(InputError, match="too little of the rest agrees"):
        align([*STEP * 100, *output], [*STEP * 130, *output])


def test_one_early_difference_leaves_the_work_before_it_in():
    heavy = [("solve", 10_000)] * 3
    found, _, _ = align([*heavy, *STEP * 100, *END], [*heavy, ("poll", 1), *STEP * 100, *END])
    assert found.settled == 0


def test_exports_need_regions_that_each_run_has_where_they_say(tmp_path, capsys):
    agreement = np.repeat([Agreement.NUMBER, Agreement.CALL, Agreement.MISSING], 10)
    write_long_table(tmp_path / "timing/pilot1.parquet", {"agreement": agreement})

    def check(at, needed):
        require_repeatable(tmp_path / "gpu_ns/regions.csv", [Region(0, at, at, 1, 1)], needed)

    check(5, Agreement.NUMBER)
    check(15, Agreement.CALL)
    assert not capsys.readouterr().err
    with pytest.raises(InputError, match="slice 14 comes after another number of slices"):
        check(15, Agreement.NUMBER)
    check(25, Agreement.NUMBER)
    assert "pilot1 has no slice 24" in capsys.readouterr().err


def test_the_interval_reaches_the_total_of_a_run_with_more_iterations(in_process, tmp_path):
    random = np.random.default_rng(0)
    profiled = [*STEP * 100, *END]
    timed = [(name, int(ns * random.normal(1000, 5))) for name, ns in [*STEP * 106, *END]]
    _, values, surplus = align(profiled, timed)
    alike = {"slice": np.arange(601), "wall_ns": values}
    differing = alike | {"agreement": 0 * values, "start_up": 0 * values}
    write_long_table(tmp_path / "alike.csv", alike)
    pilot = (values * random.normal(1, 0.005, 601)).astype(int)
    write_long_table(tmp_path / "pilot.csv", alike | {"wall_ns": pilot})
    write_long_table(tmp_path / "longer.parquet", differing | {"surplus_wall_ns": surplus})
    (tmp_path / "cpu.bb").write_text("".join(f"T:{ns}:{ns}\n" for _, ns in profiled))
    metric = ["--metric", "wall_ns"]
    in_process(
        "select", "--vectors", "cpu.bb", "--pilot", "pilot.csv", *metric, "--output", "r.csv"
    )
    highs = []
    for run in ("alike.csv", "longer.parquet"):
        words = ["--regions", "r.csv", "--measurements", run, *metric, "--output", "e.json"]
        in_process("extrapolate", *words)
        highs.append(json.loads((tmp_path / "e.json").read_text())["high"])
    assert highs[0] < sum(times(timed)) < highs[1] < 1.03 * sum(times(timed))


@quick
@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=40), st.randoms(use_true_random=False))
def test_any_reordering_pairs_each_call_with_the_same_call(profiled, random):
    timed = random.sample(profiled, len(profiled))
    slices = Aligner(profiled, timed).exact(whole=True).tolist()
    assert [profiled[number] for number in slices] == timed
    for marker in set(timed):
        own = [number for number in slices if profiled[number] == marker]
        assert own == sorted(set(own))


@quick
@given(
    st.lists(st.tuples(st.integers(0, 590), st.sampled_from([None, *STEP])), min_size=1, max_size=5)
)
def test_a_few_edits_lose_no_time(edits):
    timed = STEP * 100
    for at, added in edits:
        timed[at : at + (added is None)] = [added] if added else []
    found, values, surplus = align([*STEP * 100, *END], timed + END)
    assert 0 <= values.sum() + surplus.sum() - sum(times(timed + END)) <= 8
    assert values.min() > 0 and np.mean(found.agreement >= Agreement.MARKER) > 0.95


def test_a_recorded_decode_loop_is_found_after_unlike_start_ups(shared_data):
    runs = []
    for number, trials in ((1, 1500), (2, 1560)):
        with lzma.open(shared_data / f"launches/decode/run{number}.csv.xz", "rt") as file:
            rows = [next(file).split(",") for _ in range(14_001)][1:]
        loop = [(row[0], int(row[-1])) for row in rows]
        runs.append((tuner(number, sorted({name for name, _ in loop}), trials), loop))
    found, values, _ = align(*(start + loop + END for start, loop in runs))
    assert len(runs[0][0]) - 8 <= found.settled < len(runs[0][0]) + 4000
    assert values[-14_001:-1].tolist() == times(runs[1][1])
