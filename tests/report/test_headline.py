"""The top of the page, summary.json and the overview say the same true thing."""

import html
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from phasepoint.cli import main
from phasepoint.formats.regions import Region, write_regions
from phasepoint.formats.runs import Duration, Run, write_run
from phasepoint.formats.selection import write_warnings
from phasepoint.formats.window import Window, write_window
from phasepoint.report.verdict import _noisy

TIMES = np.tile([1e5, 3e5], 100)
TWO_PHASES = "T:1:100000\nT:2:300000\n" * 100
GOOD = [Region(0, 10, 10, 0.25, 100), Region(1, 51, 51, 0.75, 100)]
ONLY_SHORT = [Region(0, 10, 10, 0.5, 100), Region(1, 50, 50, 0.5, 100)]


def text_of(page):
    return html.unescape(re.sub(r"\s+", " ", re.sub(r"<[^>]*>", " ", Path(page).read_text())))


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Rendering takes most of the time, and test_report.py does it.
    monkeypatch.setattr(Figure, "savefig", lambda _, path: path.touch())

    def build(regions, runs, *flags, vectors=TWO_PHASES, marker="app+0x10", window=None):
        slices = vectors.count("\n")
        Path("cpu.bb").write_text(vectors)
        Path("markers.txt").write_text(f"{marker}\n" * slices)
        write_regions(Path("regions.csv"), regions)
        write_window(Path("window.json"), window or Window(0, slices - 1))
        words = ["--regions=regions.csv", "--markers=markers.txt", "--window=window.json"]
        for number, times in enumerate(runs):
            rows = "".join(f"{at},{time:.0f}\n" for at, time in enumerate(times))
            Path(f"run{number}.csv").write_text(f"slice,wall_ns\n{rows}")
            words.append(f"--measurements=run{number}.csv")
        if len(runs):
            assert main(["score", *words, "--metric=wall_ns", "--output=score.json"]) == 0
            words.append("--estimates=score.json")
        outputs = ["--summary=summary.json", "--figures=figures", "--output=report.html"]
        assert main(["report", "--vectors=cpu.bb", *words, *outputs, *flags]) == 0
        summary = json.loads(Path("summary.json").read_text())
        return summary, summary["metrics"].get("wall_ns"), text_of("report.html")

    return build


def overview():
    assert main(["overview", "summary.json", "--output=overview.html"]) == 0
    return text_of("overview.html")


def figures():
    return sorted(path.stem for path in Path("figures").iterdir())


def with_stalls(places, nanoseconds):
    runs = np.array([TIMES] * len(places))
    runs[range(len(places)), places] += nanoseconds
    return runs


def test_the_headline_states_the_share_covered(report):
    regions = [Region(0, 110, 110, 0.25, 50), Region(1, 151, 151, 0.75, 50)]
    times = np.r_[3 * TIMES[:100], TIMES[100:]]
    summary, wall, page = report(regions, [times] * 2, window=Window(100, 199))
    assert (wall["window_percent"], summary["window_instructions_percent"]) == (25, {"cpu": 50})
    for text in (page, summary["headline"]):
        assert "covers 25% of the run's wall time and 50% of the CPU instructions" in text
    assert (wall["verdict"], wall["speedup"], wall["net_speedup"]) == ("scored", 50, 25)
    assert "25× net speed-up" in page and "25× net of warm-up" in overview()


@pytest.mark.parametrize("rest", [1, 30])
def test_a_run_that_is_nearly_all_regions_gets_no_score(report, rest):
    regions = [Region(0, 0, 0, 0.99, 1), Region(1, 1, 1, 0.01, rest)]
    vectors = "T:1:90000\n" + "T:2:100\n" * rest
    summary, wall, page = report(regions, [[9e7] + [1e5] * rest] * 2, vectors=vectors)
    assert wall["verdict"] == "unsampled" and wall["measured"] == 9e7 + 1e5 * rest
    for key in ("error_percent", "sampling_error_percent", "transfer_error_percent", "speedup"):
        assert wall[key] is None
    assert "No sampling took place" in summary["headline"] and "No sampling took place" in page
    assert "no sampling took place" in overview()
    assert not re.search(r"0\.00% (sampling )?error|1\.0×", page + overview())


def test_an_untimed_run_of_one_slice_was_not_sampled_and_has_no_figures(report):
    summary, _, page = report([Region(0, 0, 0, 1, 1)], [], vectors="T:1:9\n", marker="INTERVAL")
    assert "No sampling took place" in page and summary["instruction_speedup"] is None
    assert figures() == []


def test_intervals_get_both_speed_ups_in_instructions(report):
    summary, _, page = report(GOOD, [], marker="INTERVAL")
    assert summary["instruction_speedup"] == 100
    # The warm-ups reach over all 52 slices up to the last region.
    assert summary["instruction_net_speedup"] == pytest.approx(200 / 52)
    assert "3.8× net speed-up" in page


def test_a_stall_is_shown_apart_from_the_sampling_error(report):
    _, wall, page = report(GOOD, with_stalls([10, 0, 1], 2e6))
    assert wall["verdict"] == "scored" and wall["sampling_error_percent"] == pytest.approx(0)
    assert wall["error_percent"] == pytest.approx(100 * ((40 + 200 / 3) / 42 - 1))
    assert "0.00% sampling error" in page and "Stalls took 4.8%" in page
    assert "+471.43%" in page


def test_swamping_noise_takes_the_place_of_the_score(report):
    summary, wall, page = report(GOOD, with_stalls([10, 0, 1], 1e8))
    assert wall["verdict"] == "noisy" and wall["sampling_error_percent"] is None
    assert wall["error_percent"] > 100
    assert summary["headline"].startswith("Noise swamps") and "transfer error" not in page
    assert "noise swamps" in overview()


def test_runs_that_disagree_without_stalling_swamp_it_too(report):
    runs = TIMES * np.random.default_rng(0).lognormal(0, 0.2, (3, 200))
    assert report(GOOD, runs)[1]["verdict"] == "noisy"


def test_jitter_that_looks_like_stalls_gives_no_score():
    runs = [{"estimate": share, "measured": 1} for share in (0.87, 1.0, 0.92, 0.83, 0.89)]
    score = {"noise_percent": 5.1, "sampling_error_percent": 20.8, "runs": runs}
    assert _noisy(score | {"stall_percent": 48}).kind == "noisy"
    assert _noisy(score | {"stall_percent": 10}) is None


def test_noise_hides_no_bad_selection(report):
    _, wall, page = report(ONLY_SHORT, with_stalls([10, 0, 1], 1e8))
    assert wall["verdict"] == "scored" and "50.00% sampling error" in page


@pytest.mark.parametrize(
    ("bare_ms", "verdict"),
    [((20, 90), "timer"), ((38, 90), "scored"), ((20, 21, 90), "timer"), ((20, 38, 39), "scored")],
)
def test_the_timers_overhead_takes_the_place_of_the_score(report, bare_ms, verdict):
    names = "abc"[: len(bare_ms)]
    for name, bare in zip(names, bare_ms, strict=True):
        write_run(Path(name), Run(Duration(10**9), [], {}, {}, baseline=Duration(bare * 10**6)))
    _, wall, page = report(GOOD, [TIMES] * len(names), "--timings", *names)
    assert wall["verdict"] == verdict
    assert ("timer's own overhead swamps" in page) == (verdict == "timer")


def test_runs_on_different_hardware_get_no_score(report):
    for cores in ("2", "64"):
        write_run(Path(cores), Run(Duration(10**9), [], {}, {"CPU": "X", "Cores": cores}))
    _, wall, page = report(GOOD, [TIMES] * 2, "--timings", "2", "64")
    assert wall["verdict"] == "unfit_runs" and "neither X, 2 cores nor X, 64 cores" in page
    assert "not fit to score" in overview()


def test_the_pilot_gives_no_score(report):
    regions = [replace(region, pilot=TIMES[region.first_slice]) for region in GOOD]
    assert "A scoring run is the pilot" in report(regions, [TIMES, TIMES + 1])[0]["headline"]


def test_other_processes_are_not_counted_as_covered(report):
    notes = {"slices": 200, "interval": None, "ranks": 1, "share_left_out": 0.4, "marker_ns": []}
    Path("profile.json").write_text(json.dumps({"format_version": 1, **notes}))
    assert "covers 60% of the CPU instructions" in report(GOOD, [], "--notes=profile.json")[2]


def test_an_interval_from_zero_is_not_shown_and_a_missing_one_has_its_reason(report):
    for low, reason, said in (
        (0, None, "differ too much"),
        (None, "too few", "interval: too few."),
    ):
        estimate = {"metric": "wall_ns", "estimate": 5e6, "low": low, "high": low and 2e7}
        estimate |= {"format_version": 1, "interval_reason": reason}
        Path("estimate.json").write_text(json.dumps(estimate))
        page = report(GOOD, [], "--estimates=estimate.json")[2]
        assert said in page and "95%" not in page


def test_each_metric_of_one_extrapolation_gets_a_headline(report):
    write_regions(Path("regions.csv"), GOOD)
    Path("simulated.csv").write_text("region,cycles,misses\n0,5,1\n1,7,2\n")
    words = ["--regions=regions.csv", "--measurements=simulated.csv", "--output=both.json"]
    assert main(["extrapolate", *words, "--metric=cycles", "--metric=misses"]) == 0
    page = report(GOOD, [], "--estimates=both.json")[2]
    assert "put the cycles at 1,200." in page and "put the misses at 300." in page


def test_selections_warnings_reach_the_page_and_the_summary(report):
    write_warnings(Path("selection.json"), ["the pilots are <noisy>."])
    summary, _, page = report(GOOD, [])
    assert summary["warnings"] == ["Selection: the pilots are <noisy>."]
    assert summary["warnings"][0] in page


def test_one_phase_gets_no_map_of_phases(report):
    report(GOOD, [])
    assert figures() == ["clusters", "similarity", "timeline"]
    page = report(GOOD, [], vectors="T:1:100 :2:50\nT:1:300 :2:150\n" * 100)[2]
    assert figures() == ["timeline"] and "Every slice runs nearly the same code" in page
    report(GOOD, [], vectors="T:1:100 :2:50\n" * 199 + "T:1:10 :2:5\n")
    assert figures() == []


def test_a_score_from_before_stalls_were_told_apart_is_still_reported(report):
    report(GOOD, [TIMES] * 2)
    score = json.loads(Path("score.json").read_text())
    new = {"sampling_error_percent", "noise_percent", "stall_percent", "without_stalls"}
    old = {key: score[key] for key in score.keys() - new - {"net_speedup"}}
    Path("old.json").write_text(json.dumps(old))
    assert "0.00% error" in report(GOOD, [], "--estimates=old.json")[2]
