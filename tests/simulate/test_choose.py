from dataclasses import replace

import numpy as np
import pytest
from phasepoint.estimate.estimator import estimate_total
from phasepoint.formats.regions import read_regions, write_regions
from phasepoint.formats.reuse import CLASSES, Slices
from phasepoint.select import ranking
from phasepoint.select.terrain import Terrain
from phasepoint.simulate.choose import FEWEST_REGIONS, choose
from phasepoint.simulate.designs import read_designs
from phasepoint.simulators.reuse import measured_warmups

LENGTH = 100_000


def designs(*caches):
    """The model, or a command for each cache."""
    words = "sim {skip} {warmup} {instructions} {output}"
    given = [{"simulator": "command", "command": words, "largest_cache": c} for c in caches]
    return list(read_designs(dict(enumerate(given or [{"simulator": "model"}]))).values())


class Run:
    """Four kinds of code, each with a speed of its own, and misses that the code does not show."""

    def __init__(self, count, seed=0, lengths=None, unit="instructions"):
        random = np.random.default_rng(seed)
        lengths = np.full(count, LENGTH) if lengths is None else lengths
        mix = random.dirichlet([0.3] * 4, count)
        misses = lengths * random.lognormal(-6, 1, count)
        self.cycles = lengths * (mix @ random.uniform(0.5, 2, 4)) + 70 * misses
        self.cycles *= random.normal(1, 0.01, count)
        none = np.zeros((count, CLASSES), dtype=np.int64)
        self.slices = Slices(LENGTH, 1, lengths, np.full(count, 100), none, none.copy(), unit)
        events = np.column_stack([lengths, 100 * misses])
        self.terrain = Terrain(lengths.astype(float), np.sqrt(mix), events, unit)

    def choose(self, *caches, **options):
        return choose(self.terrain, self.slices, designs(*caches), **options)

    def places(self, *caches, **options):
        return {region.first_slice for region in self.choose(*caches, **options)}

    def estimate(self, regions):
        return estimate_total(regions, self.cycles[None, [r.first_slice for r in regions]], "")


@pytest.mark.parametrize("seed", range(3))
def test_more_regions_keep_all_the_earlier_ones(seed):
    run = Run(400, seed)
    selections = [run.places(regions=count, seed=seed) for count in (1, 7, 50, 100)]
    assert list(map(len, selections)) == [1, 7, 50, 100]
    assert selections[0] < selections[1] < selections[2] < selections[3]
    assert run.places(regions=50, seed=seed + 1) != selections[2]


@pytest.mark.parametrize("offers", [300, 100])
def test_estimates_are_close_and_their_intervals_hold(offers, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_OFFERS", offers)
    errors, held = [], []
    for seed in range(20):
        run = Run(300, seed)
        found, total = run.estimate(run.choose(regions=20, seed=seed)), run.cycles.sum()
        errors.append(abs(found.estimate / total - 1))
        held.append(found.low <= total <= found.high)
    assert np.mean(errors) < 0.01
    assert np.mean(held) >= 0.9


def test_the_regions_meet_the_instructions_and_survive_their_file(tmp_path):
    run = Run(200, lengths=np.random.default_rng(0).integers(10, 10**7, 200), unit="launches")
    write_regions(tmp_path / "regions.csv", run.choose())
    regions = read_regions(tmp_path / "regions.csv")
    total = sum(region.multiplier * region.instructions for region in regions)
    assert total == pytest.approx(run.slices.instructions.sum())
    assert run.estimate(regions).high == pytest.approx(run.estimate(run.choose()).high, rel=1e-4)


@pytest.mark.parametrize(("count", "taken"), [(400, 50), (150, 30), (30, FEWEST_REGIONS), (4, 4)])
def test_by_default_a_short_run_gets_fewer_regions(count, taken):
    assert len(Run(count).choose()) == taken


def test_warm_up_counts_against_the_fifth_but_not_against_a_number_asked_for():
    run = Run(200)
    assert len(run.choose("1MiB")) == 20
    assert len(run.choose("1MiB", regions=50)) == 50


def test_of_like_slices_those_with_a_short_warm_up_are_taken():
    run = Run(600)
    run.slices.reused[::2, 6] = 1000
    warmups = measured_warmups(run.slices, 1 << 20, None).instructions
    blind, aware = (list(run.places(*caches, regions=20)) for caches in ([], ["1MiB"]))
    assert warmups[aware].sum() < warmups[blind].sum() / 3


def test_a_design_with_a_longer_warm_up_adds_no_region():
    run = Run(400)
    run.slices.reused[:, 2], run.slices.younger[:, 2] = 1000, 10_000
    assert run.places("64KiB", "8MiB") < run.places("64KiB")


def test_no_region_is_a_few_instructions_however_odd_they_are():
    lengths = np.array([LENGTH] * 11 + [999])
    assert Run(12, lengths=lengths).places(regions=50) == set(range(11))


@pytest.mark.parametrize("count", [1, 2, 9])
def test_a_run_of_few_slices_is_simulated_whole_and_exactly(count):
    run = Run(count)
    found = run.estimate(run.choose())
    assert (found.low, found.high) == pytest.approx([run.cycles.sum()] * 2)


def test_a_looser_target_takes_fewer_regions():
    run = Run(300)
    assert run.places(target_error=2) < run.places(target_error=0.3)


def test_regions_that_cost_more_than_the_run_get_a_warning(capsys):
    run = Run(12)
    run.slices = replace(run.slices, reused=run.slices.reused + 1000)
    run.choose("1MiB")
    assert "times as long as the whole run" in capsys.readouterr().err
