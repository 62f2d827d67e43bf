"""The Python side of the GPU stages, on traces of tests/programs/launches.cu from an H100."""

import json
import shutil
import struct

import pandas as pd
import pytest

# By the disassembly: 11 instructions outside the loop and 6 in it, for 100 rounds.
PER_WARP = 11 + 6 * 100


@pytest.fixture
def traces(root, tmp_path):
    shutil.unpack_archive(root / "tests/aggregate/h100-traces.tar.xz", tmp_path)
    return tmp_path


def aggregate(phasepoint, folder, status=0):
    return phasepoint(
        "aggregate", "--profile", folder / "profile", "--output", folder, status=status
    )


def match(phasepoint, folder, timing, status=0):
    flags = ["--markers", folder / "markers.txt", "--output", folder / "times.csv"]
    return phasepoint("match", "--timing", timing, *flags, status=status)


def test_every_form_of_launch_has_its_own_counts_and_time(phasepoint, traces, load_profile):
    folder = traces / "forms"
    aggregate(phasepoint, folder)
    markers, table = load_profile(folder)
    assert markers == [
        "plain",
        "extended",
        "cooperative",
        *["graph:1"] * 3,
        "plain",
        "plain",
        "EXIT",
    ]
    totals = table.groupby("slice")["count"].sum().tolist()
    assert totals == [warps * PER_WARP for warps in (1, 2, 3, 9, 9, 9, 6, 7)]
    # Five kernels with the same code in one cubin: before, in and after the loop.
    assert table["id"].nunique() == 5 * 3
    match(phasepoint, folder, folder / "time")
    assert (pd.read_csv(folder / "times.csv")["gpu_ns"] > 0).tolist() == [True] * 8 + [False]


def test_racing_threads_are_matched_selected_and_reported(phasepoint, traces):
    folder = traces / "threads"
    aggregate(phasepoint, folder)
    match(phasepoint, folder, folder / "time")
    assert pd.read_csv(folder / "times.csv")["slice"].tolist() == list(range(401))
    inputs = ["--vectors", "vectors.npz", "--markers", "markers.txt"]
    times = ["--measurements", "times.csv", "--regions", "regions.csv"]
    for words in (
        ["select", *inputs, "--regions", 20, "--metric", "gpu_ns", "--output", "regions.csv"],
        ["score", *times, "--metric", "gpu_ns", "--output", "score.json"],
        ["report", *inputs, *times, "--estimates", "score.json", "--blocks", "blocks.csv.gz"],
    ):
        page = ["--summary", "summary.json", "--output", "report.html"] * (words[0] == "report")
        phasepoint(*words, *page, cwd=folder)
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["instructions"] == {"gpu": 2 * sum(range(201)) * PER_WARP}
    scores = summary["metrics"]["gpu_ns"]
    assert scores["speedup"] > scores["speedup_with_warmup"] >= 1
    phasepoint("overview", "summary.json", "--output", "overview.html", cwd=folder)
    assert f"{scores['error_percent']:.2f}%" in (folder / "overview.html").read_text()


def test_an_empty_vector_for_a_launch_is_an_error(phasepoint, traces):
    (trace,) = (traces / "forms/profile").glob("*.gpu")
    data, position = bytearray(trace.read_bytes()), 12
    while data[position : position + 4] != struct.pack("<I", 3) or data[position + 8] != 2:
        position += 8 + struct.unpack_from("<I", data, position + 4)[0]
    del data[position : position + 8 + struct.unpack_from("<I", data, position + 4)[0]]
    trace.write_bytes(data)
    said = aggregate(phasepoint, traces / "forms", status=2).stderr
    assert "slice 2 launches cooperative, but its GPU vector is empty" in said


def test_a_launch_without_a_time_is_an_error(phasepoint, traces):
    folder = traces / "forms"
    aggregate(phasepoint, folder)
    (kernels,) = (folder / "time").glob("*.kernels")
    kernels.write_bytes(kernels.read_bytes()[12:])
    assert "slice 0 launches plain" in match(phasepoint, folder, folder / "time", status=2).stderr


def test_another_programs_timing_is_refused(phasepoint, traces):
    aggregate(phasepoint, traces / "forms")
    said = match(phasepoint, traces / "forms", traces / "threads/time", status=2).stderr
    assert "slice 0 of the profile (call 1 of plain) has no partner" in said
