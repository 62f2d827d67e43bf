import re
from dataclasses import replace

import numpy as np
import pytest
from phasepoint.cli import main
from phasepoint.formats.regions import Region, write_regions
from phasepoint.formats.reuse import CLASSES, Slices, write_slices

LENGTH = 1000


@pytest.fixture
def slices():
    """Slices 50 and 75 use lines from 8 and 32 slices before, which only a large cache holds."""
    reused = np.zeros((100, CLASSES), dtype=np.int64)
    reused[50, 3] = reused[75, 5] = 100
    younger = np.full((100, CLASSES), 10_000)
    return Slices(LENGTH, 1, np.full(100, LENGTH), np.full(100, 100), reused, younger)


@pytest.fixture
def export(tmp_path, monkeypatch, capsys, slices):
    monkeypatch.chdir(tmp_path)
    write_slices(tmp_path / "slices.npz", slices)

    def run(words, weights, interval=LENGTH, status=0):
        rows = enumerate(weights.items())
        regions = [Region(n, at, at, weight, 1, interval=interval) for n, (at, weight) in rows]
        write_regions(tmp_path / "regions.csv", regions)
        assert main(["export", *words.split(), "--regions=regions.csv"]) == status
        return "".join(capsys.readouterr())

    return run


def warmups(script):
    return [int(length) for length in re.findall(r"roi-icount:\d+:(\d+):", script)]


def test_each_region_warms_up_for_as_long_as_the_cache_remembers(export):
    regions = dict.fromkeys([0, 20, 50, 75], 0.25)
    assert warmups(export("sniper --reuse=slices.npz", regions)) == [0, 1000, 8000, 32000]
    small = export("sniper --reuse=slices.npz --cache=64KB", regions)
    assert warmups(small) == [0, 1000, 1000, 1000]
    assert warmups(export("sniper --reuse=slices.npz --warmup=7", regions)) == [0, 7, 7, 7]


def test_a_long_region_warms_its_own_later_slices(export):
    script = export("sniper --reuse=slices.npz", {5: 0.5, 7: 0.5}, interval=10 * LENGTH)
    assert warmups(script) == [8000, 32000 - 5000]


@pytest.mark.parametrize(("weight", "warmup"), [(0.2, 32000), (0.001, 8000)])
def test_gem5s_one_warm_up_serves_every_region_that_counts(export, weight, warmup):
    said = export("simpoint --reuse=slices.npz", {20: 0.5, 50: 0.5 - weight, 75: weight})
    assert f"WEIGHTS,1000,{warmup}\n" in said


def test_a_warm_up_that_is_not_measured_is_long_and_says_so(export):
    said = export("sniper", {20: 0.5, 500_000: 0.5})
    assert warmups(said) == [20_000, 100_000_000] and "is not measured" in said


def test_reuse_that_cannot_be_the_regions_is_refused(export, slices, tmp_path):
    write_slices(tmp_path / "gpu.npz", replace(slices, unit="launches"))
    for path, place, cause in [
        ("slices.npz", 200, "is of a run of 100,000 instructions"),
        ("gpu.npz", 1, "is cut at launches"),
        ("regions.csv", 1, "is neither"),
        (".", 1, "is neither"),
    ]:
        assert cause in export(f"simpoint --reuse={path} --output=out", {place: 1}, status=2)
        assert not list(tmp_path.glob("out*"))


def test_a_profile_and_its_slices_give_the_same_warm_up(export, study):
    regions = {region.first_slice: region.weight for region in study.regions}
    found = [
        warmups(export(f"sniper --reuse={study.folder / name}", regions, interval=100_000))
        for name in ("profile", "slices.npz")
    ]
    assert found[0] == found[1] and max(found[0]) > 400_000
