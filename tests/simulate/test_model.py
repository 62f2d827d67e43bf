"""The built-in model, against Cachegrind and against its own whole run."""

import json
import os
import subprocess

import numpy as np
import pandas as pd
import pytest
from phasepoint.cli import main
from phasepoint.formats.reuse import read_slices
from phasepoint.formats.streams import read_npz
from phasepoint.host.toolchain import read_tool
from phasepoint.select.terrain import code_places
from phasepoint.simulate import code
from phasepoint.simulate.designs import DEFAULT_DESIGNS

DEEP = {
    "simulator": "model",
    "l1d": {"size": "12KiB", "ways": 3},
    "l2": {"size": "96KiB"},
    "l3": {"size": "768KiB", "ways": 12},
    "branch_counters": 1024,
}
DESIGNS = DEFAULT_DESIGNS | {"deep": DEEP}


@pytest.fixture(scope="module")
def outcomes(study):
    assert study.capture(DESIGNS) == 0
    places = [*(region.first_slice for region in study.regions), "whole"]
    return {
        name: {place: study.simulate(name, design, place) for place in places}
        for name, design in DESIGNS.items()
    }


def true_figures(study, name):
    return pd.read_csv(study.folder / name / "whole.files/slices.csv", index_col="slice")


def test_a_whole_run_agrees_with_cachegrind(outcomes, sweeps, built, tmp_path):
    valgrind = read_tool(*built("tools/valgrind.json")).find("bin/valgrind")
    caches = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=262144,8,64"]
    words = [valgrind, "--tool=cachegrind", *caches, f"--cachegrind-out-file={tmp_path}/out"]
    subprocess.run([*words, *sweeps], check=True, capture_output=True, env=os.environ)
    lines = dict(line.split(":", 1) for line in (tmp_path / "out").open() if ":" in line)
    peer = dict(zip(lines["events"].split(), map(int, lines["summary"].split()), strict=True))
    ours = outcomes["small"]["whole"].counts
    assert ours["instructions"] == pytest.approx(peer["Ir"], rel=0.01)
    assert ours["l1i_misses"] == pytest.approx(peer["I1mr"], rel=0.01)
    assert ours["l1d_misses"] == pytest.approx(peer["D1mr"] + peer["D1mw"], rel=0.01)
    assert ours["l2_misses"] == pytest.approx(peer["ILmr"] + peer["DLmr"] + peer["DLmw"], rel=0.01)


@pytest.mark.parametrize("name", DEFAULT_DESIGNS)
def test_a_region_starts_as_warm_as_in_the_whole_run(study, outcomes, name):
    truth = true_figures(study, name)
    for region in study.regions:
        found = outcomes[name][region.first_slice]
        assert found.counts == truth.loc[region.first_slice].to_dict()
        assert not any(found.doubts.values())


def test_what_is_inexact_behind_other_caches_is_declared(study, outcomes):
    truth = true_figures(study, "deep").loc[[region.first_slice for region in study.regions]]
    found = [outcomes["deep"][number] for number in truth.index]
    errors = (pd.DataFrame([o.counts for o in found], truth.index) - truth).sum().abs()
    assert errors[["l1d_misses", "l1i_misses", "branch_misses"]].sum() == 0
    assert errors["cycles"] <= sum(o.doubts["cycles"] for o in found) < 0.05 * truth["cycles"].sum()


def test_no_slice_is_tiny_and_none_is_lost(study, outcomes):
    lengths = read_slices(study.folder / "slices.npz").instructions
    assert lengths.min() > 99_000
    assert lengths == pytest.approx(true_figures(study, "small")["instructions"], rel=0.01)


def test_captured_regions_are_not_captured_again(study, outcomes):
    (study.folder / "log").unlink()
    assert study.capture(DESIGNS | {"new": {"simulator": "model", "l2": {"size": "4MiB"}}}) == 0
    assert not (study.folder / "log").exists()


def test_a_capture_that_was_cut_off_before_its_drift_is_made_again(study, outcomes):
    drift = study.folder / f"captures/captured/{study.regions[3].first_slice}.drift"
    drift.unlink()
    assert study.capture(DESIGNS) == 0
    assert abs(float(drift.read_text())) < 1


def test_a_damaged_capture_gives_no_outcome(study, outcomes, capfd):
    place = study.regions[3].first_slice
    path = study.folder / f"captures/captured/{place}"
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    assert study.simulate("damaged", DEEP, place) is None
    path.write_bytes(whole)
    assert f"Design damaged failed on region 7 (slice {place})" in capfd.readouterr().err


def test_the_intervals_hold_the_whole_run(study, outcomes):
    folder = study.folder
    words = ["--name=sweeps", f"--designs={json.dumps(DESIGNS)}", study.slices, "--validate"]
    words += [f"--regions={folder}/regions.csv", f"--output={folder}/designs.json"]
    words += [f"--vectors={folder}/vectors.npz"]
    words += ["--simulations", *(str(folder / name) for name in DESIGNS)]
    assert main(["estimate-designs", *words]) == 0
    designs = json.loads((folder / "designs.json").read_text())["designs"]
    # One interval in twenty may miss, and a metric's miss together, but none by far.
    held = []
    for design in designs.values():
        for metric in ("cycles", "instructions", "l1d_misses", "l2_misses", "branch_misses"):
            for figure in (design["metrics"][metric], design["ratios"][metric]):
                held.append(figure["low"] <= figure["full"] <= figure["high"])
                assert abs(figure["estimate"] - figure["full"]) <= figure["high"] - figure["low"]
        assert 1 < design["net_speedup"] < design["speedup"]
    assert sum(held) >= 0.8 * len(held)
    ratio = designs["large"]["ratios"]["cycles"]
    assert ratio["high"] < 1 and ratio["estimate"] == pytest.approx(ratio["full"], rel=0.05)


@pytest.mark.parametrize("at_once", [1, 7, 128])
def test_the_code_read_in_parts_is_that_of_each_slice(study, at_once, monkeypatch):
    monkeypatch.setattr(code, "_AT_ONCE", at_once)
    lengths = read_slices(study.folder / "slices.npz").instructions
    parts = list(code.Code(study.folder / "profile", len(lengths)).vectors())
    assert np.concatenate([part.instructions() for part in parts]).tolist() == lengths.tolist()
    stored = code_places(read_npz(study.folder / "vectors.npz"))
    assert np.vstack([code_places([part]) for part in parts]) == pytest.approx(stored, abs=1e-6)
    assert len(set(last := parts[-1].counts[[-1]].indices)) == len(last)
