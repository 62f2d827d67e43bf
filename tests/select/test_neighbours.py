"""Selection for the net speed-up, from a trace and from a profile, and what follows from it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from phasepoint.estimate.estimator import estimate_total, multipliers, region_totals
from phasepoint.estimate.scoring import Scorer
from phasepoint.formats.launches import read_trace
from phasepoint.select.neighbours.choose import Goal, choose
from phasepoint.select.neighbours.kinds import find_kinds

NAMES = ["<b>gemm</b>", "=softmax", *(f"k{n}" for n in range(2, 12))]


def loop(seed, steps=300, runs=2):
    """Steps of 20 launches, of a dozen kernels at two sizes. Returns kernels, sizes and times."""
    random = np.random.default_rng(seed)
    kernels = np.tile(np.r_[np.arange(12), random.integers(12, size=8)], steps)
    sizes = np.tile(random.choice([128, 4096], 20), steps)
    usual = random.lognormal(8, 1, 12)[kernels] * sizes**0.3
    return kernels, sizes, np.rint(usual * random.lognormal(0, 0.02, (runs, len(kernels))))


def write_trace(folder, name, kernels, sizes, times):
    rows = (
        f"{NAMES[k]},{size},{ns:.0f}" for k, size, ns in zip(kernels, sizes, times, strict=False)
    )
    folder.write(name, ["kernel,blocks,gpu_ns", *rows])


@pytest.fixture
def traced(folder):
    kernels, sizes, runs = loop(0)
    for name, times in zip(("a.csv", "b.csv"), runs, strict=True):
        write_trace(folder, name, kernels, sizes, times)
    write_trace(folder, "short.csv", kernels, sizes, runs[1, :-20])
    return kernels, sizes, runs


def test_the_speedup_is_met_and_the_interval_holds_on_other_machines():
    held = []
    for seed in range(6):
        kernels, sizes, (pilot, other) = loop(seed)
        regions = choose(find_kinds(kernels, sizes, pilot[None]), Goal(50, 40, seed=seed)).regions
        assert sum(region.weight for region in regions) == pytest.approx(1)
        assert (multipliers(regions) > 0).all()
        score = Scorer(other, [NAMES[kernel] for kernel in kernels]).score(regions)
        assert score.net_speedup >= 40
        assert score.transfer_error_percent < 1
        for speeds in 2 ** np.random.default_rng(seed).uniform(-1, 1, (5, 12)):
            times = other * speeds[kernels]
            found = estimate_total(regions, region_totals(regions, times[None]), "cycles")
            assert found.high - found.low < 0.05 * times.sum()
            held.append(found.low <= times.sum() <= found.high)
    assert np.mean(held) >= 0.8


def test_noise_is_no_reason_to_leave_kernels_out():
    random = np.random.default_rng(0)
    kernels = np.tile(np.arange(150), 60)
    times = random.lognormal(8, 0.5, 150)[kernels] * random.lognormal(0, 0.15, len(kernels))
    choice = choose(find_kinds(kernels, np.ones(len(kernels)), times[None]), Goal(50))
    assert 29 < choice.net_speedup < 40
    assert choice.unseen < 0.05


@pytest.mark.parametrize("launches", [1, 2, 17, 300])
@pytest.mark.parametrize("kinds", [1, 300])
def test_any_short_run_is_estimated_exactly_in_its_pilot(launches, kinds):
    kernels = np.arange(launches) % kinds
    times = 1000.0 + 100 * kernels
    regions = choose(
        find_kinds(kernels, np.ones(launches), times[None]), Goal(5, longest=40)
    ).regions
    assert len(regions) <= 5
    assert max(region.slices for region in regions) <= 40
    assert region_totals(regions, times) @ multipliers(regions) == pytest.approx(times.sum())


def test_a_trace_leads_to_an_export_an_estimate_and_a_report(folder, traced):
    kernels, _, runs = traced
    regions = folder.select("--launches a.csv --launches-before 1000")
    assert [r.end_marker for r in regions] == [NAMES[kernels[r.last_slice]] for r in regions]
    folder.run("export accel-sim --regions regions.csv --warmup 0 --output range.sh")
    ends = (word.split("-") for word in Path("range.sh").read_text().split('"')[1].split())
    ids = [n for pair in ends for n in range(int(pair[0]), int(pair[-1]) + 1)]
    assert ids == [1001 + n for r in regions for n in range(r.first_slice, r.last_slice + 1)]

    folder.run("extrapolate --regions regions.csv --measurements b.csv --metric gpu_ns --output e")
    estimate = json.loads(Path("e").read_text())
    assert estimate["low"] < runs[1].sum() < estimate["high"] < 1.02 * runs[1].sum()

    words = "report --launches a.csv --regions regions.csv --output r.html --measurements"
    folder.run(f"{words} b.csv --estimates e --summary s.json")
    summary, page = json.loads(Path("s.json").read_text()), Path("r.html").read_text()
    assert summary["estimate"] == pytest.approx(estimate["estimate"])
    assert summary["measured"] == runs[1].sum()
    assert "&lt;b&gt;gemm" in page
    assert "<b>gemm" not in page
    folder.run(f"{words} a.csv", status=2)

    for command in ("extrapolate", "score"):
        words = "--regions regions.csv --measurements short.csv --metric gpu_ns --output no.json"
        folder.run(f"{command} {words}", status=2)
    assert not Path("no.json").exists()


def test_the_launches_of_each_gpu_are_counted_apart(folder):
    kernels, _, runs = loop(1, steps=60)
    rows = [
        f"{n},{ns:.0f},{n},H100 ({gpu}),k{kernel}"
        for n, kernel in enumerate(kernels)
        for gpu, ns in enumerate(runs[:, n])
    ]
    folder.write("two.csv", ["Start (ns),Duration (ns),CorrId,Device,Name", *rows])
    folder.select("--launches two.csv --speedup 10")
    folder.run("export ncu --regions regions.csv", status=2)
    assert "--device" in folder.stderr
    regions = folder.select("--launches two.csv --speedup 10 --device 1")
    assert all(r.launch_numbers[0] == r.first_slice - len(kernels) for r in regions)
    numbered = [
        replace(r, first_slice=r.first_launch, last_slice=r.launch_numbers[-1]) for r in regions
    ]
    assert region_totals(numbered, runs[1]) @ multipliers(regions) == pytest.approx(
        runs[1].sum(), rel=0.001
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--launches a.csv short.csv", "cut short"),
        ("--launches a.csv --speedup 1e6", "Ask for less"),
        ("--launches a.csv --vectors gpu.bb", "does not go with"),
        ("--launches a.csv --device 3", "one GPU"),
        ("--vectors gpu.bb --speedup 10", "are for GPU time"),
        ("--regions 5", "Give --vectors"),
    ],
)
def test_what_cannot_be_done_is_refused(folder, traced, words, message):
    assert message in folder.refuse(words)


def test_a_long_profiles_gpu_time_gets_neighbours_across_its_marks(folder):
    kernels, sizes, runs = loop(2)
    marked = np.arange(len(kernels)) % 20 == 19
    runs[:, marked] = 0
    markers = ["mark:step" if mark else f"k{k}" for k, mark in zip(kernels, marked, strict=True)]
    folder.write("markers.txt", markers)
    work = np.where(marked, 0, sizes * (kernels + 1))
    folder.write(
        "gpu.bb", (f"T:{k + 1}:{n}" if n else "T" for k, n in zip(kernels, work, strict=True))
    )
    folder.write_run("pilot.csv", runs[0], "gpu_ns")
    words = "--vectors gpu.bb --markers markers.txt --pilot pilot.csv --metric gpu_ns"
    regions, scorer = folder.select(words), Scorer(runs[1], markers)
    ours, theirs = (
        scorer.score(regions),
        scorer.score(folder.select(f"{words} --method stratified")),
    )
    assert ours.net_speedup > max(30, theirs.net_speedup)
    assert ours.transfer_error_percent < 1
    assert region_totals(regions, work) @ multipliers(regions) == pytest.approx(
        work.sum(), rel=0.002
    )
    launches = np.cumsum(~marked) - 1
    assert all(r.launch_numbers[0] == launches[r.first_slice] for r in regions)


def test_a_real_decode_loop_is_sampled_three_thousand_times_over(shared_data):
    pilot, other = (read_trace(shared_data / f"launches/decode/run{n}.csv.xz") for n in (1, 2))
    kinds, scorer = (
        find_kinds(pilot.kernels, pilot.threads, pilot.times[None]),
        Scorer(other.times, other.markers()),
    )
    scores = [scorer.score(choose(kinds, Goal(500, 3000, seed=seed)).regions) for seed in range(3)]
    assert min(score.net_speedup for score in scores) >= 3000
    assert np.mean([score.error_percent for score in scores]) < 0.5
    assert np.mean([score.transfer_error_percent for score in scores]) < 1
