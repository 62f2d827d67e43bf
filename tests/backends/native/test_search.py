"""Markers are found in programs that have none, and a native run is sampled between them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from iced_x86 import Decoder
from phasepoint.backends.native.binary import open_binary
from phasepoint.backends.native.candidates import spins
from phasepoint.formats.blocks import read_notes
from phasepoint.formats.survey import read_survey


def functions_of(program, sites):
    binary = open_binary(str(program))
    return set(binary.names_at(np.array([site.offset + binary.base for site in sites])))


def test_a_stripped_static_program_is_cut_and_its_phases_differ(
    subject, steps, load_profile, tmp_path
):
    steps.profile(steps.search(subject("-static", "-DSTATIC", "-s"), "serial"))
    markers, table = load_profile(tmp_path)
    assert len(markers) > 100
    busiest = table.sort_values("count").groupby("slice")["offset"].last().to_numpy()
    early, late = (np.bincount(part).argmax() for part in (busiest[:20], busiest[-20:]))
    assert early != late and np.isin(busiest, [early, late]).mean() > 0.9


def test_a_pool_is_cut_by_its_work_and_never_by_its_waiting(subject, steps, load_profile, tmp_path):
    sites = steps.search(subject(), "pool")
    assert functions_of(subject(), sites) <= {"mix", "worker", "main"}
    steps.profile(sites)
    markers = list(load_profile(tmp_path)[0])
    # main polls, but it also starts and joins three threads, and those counts do repeat.
    for site in sites:
        if functions_of(subject(), [site]) == {"main"}:
            assert 1 <= markers.count(site.marker) <= 3
    notes = read_notes(tmp_path / "profile.json")
    # Its threads race for 1,200 tasks, so a slice holds several.
    busiest = max(sites, key=lambda site: markers.count(site.marker))
    assert busiest.stride >= 8
    assert notes.slices > 50 and notes.threads >= 3


def test_a_program_whose_runs_differ_much_is_refused_with_the_cause(subject, steps, tmp_path):
    # A count in a file would be put back after each run. The work must dwarf the start-up.
    ages = tmp_path.with_name(tmp_path.name + "-runs")
    ages.mkdir()
    script = 'mkdir "$1/$$"; exec "$0" clocked $(($(ls "$1" | wc -l) * 2000))'
    said = steps.search("sh", "-c", script, subject(), ages, status=2)
    assert "equally often in each run" in said


@pytest.mark.parametrize(
    ("loop", "waits"),
    [
        ("f390 8b07 85c0 74f8", True),  # pause
        ("8b07 85c0 74fa", True),  # reads a flag
        ("b801000000 8707 85c0 75f5", True),  # takes a lock
        ("488b3f 4885ff 75f8", False),  # walks a list
        ("0307 4883c704 4839f7 75f5", False),  # sums an array
    ],
)
def test_spin_loops_are_told_from_work(loop, waits):
    assert spins(list(Decoder(64, bytes.fromhex(loop)))) == waits


def test_a_container_without_perf_events_is_sampled_all_the_same(subject, steps, forbid, tmp_path):
    sites = steps.search(subject(), "serial")
    steps.profile(sites, forbid("perf_event_open"))
    notes = read_notes(tmp_path / "profile.json")
    assert notes.sampling == "ptrace" and notes.samples > 30


@pytest.mark.parametrize(
    ("flag", "calls"),
    [("--search=always", ["ptrace"]), ("--require-samples", ["ptrace", "perf_event_open"])],
)
def test_what_cannot_work_is_refused_before_the_program_runs(steps, forbid, tmp_path, flag, calls):
    steps.declare("touch", "ran")
    words = steps.words("survey", flag, "--output=survey.json")
    command = [*forbid(*calls), sys.executable, "-m", "phasepoint", *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "ptrace" in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(not shutil.which("xz"), reason="xz is not on the PATH")
def test_xz_and_its_thread_pool_get_a_timed_report(phasepoint, tools_config, tracer, tmp_path):
    words = np.random.default_rng(0).zipf(1.3, 300_000)
    (tmp_path / "text").write_text(" ".join(map(hex, words)))
    phasepoint(
        *("run", "xz", "--configfile", tools_config, "--markers=loops", "--pilots=1", "--runs=1"),
        *("--regions=5", "--", "xz", "-T2", "--block-size=200k", "-c", "text"),
        cwd=tmp_path,
    )
    results = tmp_path / "results/xz"
    assert {site.module[:7] for site in read_survey(results / "survey.json").sites} <= {
        "liblzma",
        "xz",
    }
    summary = json.loads((results / "summary.json").read_text())
    assert summary["slices"] > 200 and summary["metrics"]["wall_ns"]["measured"] > 0
