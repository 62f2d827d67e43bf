"""From outcomes to intervals, verdicts and pages."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from phasepoint.estimate.designs import Simulated, compare_designs
from phasepoint.estimate.drift import Drift
from phasepoint.estimate.paired import Sample
from phasepoint.formats.designs import Comparison, DesignResult, Figure, write_comparison
from phasepoint.formats.outcomes import Outcome
from phasepoint.formats.regions import Region
from phasepoint.formats.reuse import read_slices
from phasepoint.report.designs_verdict import geometric_mean, verdict
from phasepoint.simulate.designs import DEFAULT_DESIGNS, read_designs
from phasepoint.support.errors import InputError


def compared(study, cold_share):
    """The second design takes 0.8 of the first one's cycles, in regions that scatter widely."""
    slices, designs = read_slices(study.folder / "slices.npz"), read_designs(DEFAULT_DESIGNS)
    random = np.random.default_rng(0)
    cycles = 1e5 * random.uniform(1, 3, len(study.regions))
    scaled = cycles, cycles * random.normal(0.8, 0.001, len(cycles))
    simulated = {
        name: Simulated(
            designs[name],
            [
                Outcome(
                    {"instructions": 1e5, "cycles": c}, "cycles", 300_000, cold_share=cold_share
                )
                for c in values
            ],
        )
        for name, values in zip(designs, scaled, strict=True)
    }
    return compare_designs("w", study.regions, slices, simulated).designs["large"]


def test_the_interval_allows_for_regions_that_a_longer_run_has_moved(study):
    slices, designs = read_slices(study.folder / "slices.npz"), read_designs(DEFAULT_DESIGNS)
    places = np.array([region.first_slice for region in study.regions])
    # Misses peak in just the chosen slices, so that their neighbours all agree on too few.
    misses = np.where(
        np.isin(np.arange(len(slices)), places), 3e4 + 10 * np.arange(len(slices)), 1e4
    )

    def cycles(drift):
        counts = [
            {"instructions": 1e5, "cycles": slices.instructions[at] + misses[at]} for at in places
        ]
        outcomes = [Outcome(each, "cycles", drift=drift) for each in counts]
        simulated = {name: Simulated(design, outcomes) for name, design in designs.items()}
        found = compare_designs("w", study.regions, slices, simulated, misses[:, None])
        return found.designs["small"].metrics["cycles"]

    still, moved = cycles(0), cycles(-1.5)
    assert still.drift == pytest.approx(0)
    assert moved.estimate == still.estimate
    assert 0.03 < moved.drift < 0.5
    assert moved.low < min(still.low, (1 - moved.drift) * still.estimate)


def test_drift_is_what_moving_the_regions_does_to_the_estimate():
    events = np.column_stack([np.ones(100), np.arange(100.0)])
    regions = [Region(n, at, at, 1 / 3, 100 / 3) for n, at in enumerate((20, 50, 80))]
    changes = Drift(regions, np.full(3, 2.5), events).changes(Sample(np.array([70.0, 100, 130])))
    assert (changes.min(), changes.max()) == pytest.approx((-0.05, 0.05))


def test_pairing_cancels_common_error_but_not_a_cold_start(study):
    warm, cold = compared(study, 0), compared(study, 0.02)
    total, ratio = warm.metrics["cycles"], warm.ratios["cycles"]
    assert total.high > 1.05 * total.estimate
    assert 0.79 < ratio.low < 0.8 < ratio.high < 0.81
    # Each design's bias is between 0 and 2%, so they differ by no more.
    assert cold.ratios["cycles"].high - ratio.high == pytest.approx(0.02 * 0.8, rel=0.1)
    assert warm.net_speedup == pytest.approx(warm.speedup / 4)


def test_regions_that_start_too_cold_are_refused(study):
    with pytest.raises(InputError, match="Design small starts its regions so cold"):
        compared(study, 0.5)


def comparison(workload, *ratio):
    def design(figure):
        metrics = {"cycles": Figure(5e6, 4e6, 6e6)}
        return DesignResult("model", "", "d", metrics, {"cycles": figure}, {}, 20, 10)

    designs = {"A": design(Figure(1, 1, 1)), "B": design(Figure(*ratio))}
    return Comparison(workload, "cycles", 10**9, 10**6, 1000, 50, 1, designs)


@pytest.mark.parametrize(
    ("ratio", "said"),
    [
        ((1 / 1.041, 1 / 1.05, 1 / 1.032), "B is 4.1% faster than A, between 3.2 and 5.0."),
        ((1.2, 1.1, 1.3), "B is 20.0% slower than A, between 10.0 and 30.0."),
        ((1.0625, 0.9375, 1.1875), "about 150 more regions would settle it"),
        ((1.001, 0.98, 1.02), "Only the whole run would settle it"),
        ((0.9, None, None, "too few"), "with no interval: too few"),
    ],
)
def test_the_verdict_is_plain(ratio, said):
    assert said in verdict([comparison("w", *ratio)], "B")


def test_the_geometric_means_interval_holds_95_in_100():
    random, truths, widths = np.random.default_rng(1), [0.5, 0.9, 1.3], np.array([0.02, 0.05, 0.1])
    held = 0
    for _ in range(1000):
        draws = truths * np.exp(random.normal(0, widths / 1.96))
        sides = zip(draws, np.exp(widths), strict=True)
        mean = geometric_mean([Figure(d, d / factor, d * factor) for d, factor in sides])
        held += mean.low <= math.prod(truths) ** (1 / 3) <= mean.high
    assert 930 < held < 970


def test_a_suite_gives_a_page_a_table_and_plots(in_process, tmp_path):
    write_comparison(tmp_path / "1.json", comparison("=<b>$x_$", 0.5, 0.49, 0.51))
    write_comparison(tmp_path / "2.json", second := comparison("two", 0.125, 0.12, 0.13))
    done = in_process("report-designs", "1.json", "2.json", "--output=suite.html")
    assert done.stdout.startswith("B is 300.0% faster than A")
    page = (tmp_path / "suite.html").read_text()
    assert "geometric mean" in page and "=&lt;b&gt;$x_$" in page and "=<b>" not in page
    first, *_, last = csv.DictReader((tmp_path / "suite.csv").read_text().splitlines())
    assert first["workload"] == "'=<b>$x_$"
    assert float(last["ratio_estimate"]) == pytest.approx(0.25)
    assert (tmp_path / "suite.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (tmp_path / "suite.svg").read_text()

    second.designs["B"] = replace(second.designs["B"], digest="rebuilt")
    write_comparison(tmp_path / "2.json", second)
    refused = in_process("report-designs", "1.json", "2.json", "--output=other.html", status=2)
    assert "different designs" in refused.stderr and not list(tmp_path.glob("other.*"))
