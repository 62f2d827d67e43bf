"""Burst profiles and timing runs of benchmarks/gpu/ on an H200, cut off after a few steps."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from phasepoint.aggregate import device
from phasepoint.formats.markers import read_markers
from phasepoint.formats.regions import read_regions
from phasepoint.formats.slices import Counted, host_calls
from phasepoint.formats.stamps import WORK, WorkKind, read_processes
from phasepoint.formats.streams import read_npz
from phasepoint.formats.window import read_window

SLICES = ["--markers", "slices.parquet"]
PROFILE = [*SLICES, "--vectors", "vectors.npz"]
DESCRIBED = ["--blocks", "blocks.csv.gz", "--notes", "profile.json"]
AGGREGATE = ["aggregate", "--profile", "profile", "--output", "."]
MATCH = ["match", *SLICES, "--timing", "time", "--profile", "profile", "--output", "run.parquet"]


@pytest.fixture
def recorded(root, tmp_path, in_process):
    """Unpacks a program into the test's folder, and gives its slices with their times."""

    def read(name):
        shutil.unpack_archive(root / "tests/aggregate/h200-programs.tar.xz", tmp_path / "all")
        shutil.copytree(tmp_path / "all" / name, tmp_path, dirs_exist_ok=True)
        in_process(*AGGREGATE)
        in_process(*MATCH)
        in_process("window", *PROFILE, *DESCRIBED, "--runs=run.parquet", "--output=window.json")
        tables = (pd.read_parquet(tmp_path / f"{table}.parquet") for table in ("slices", "run"))
        return pd.concat(tables, axis=1), read_window(tmp_path / "window.json")

    return read


@pytest.fixture
def reported(in_process, tmp_path):
    def report():
        window, metric = [*PROFILE, "--window=window.json"], "--metric=gpu_ns"
        times = ["--measurements", "run.parquet", "--regions", "regions.csv"]
        in_process("select", *window, metric, "--pilot=run.parquet", "--output=regions.csv")
        in_process("score", *times, metric, "--window=window.json", "--output=score.json")
        outputs = ["--summary=summary.json", "--output=report.html"]
        in_process("report", *window, *DESCRIBED, *times, "--estimates=score.json", *outputs)
        summary = json.loads((tmp_path / "summary.json").read_text())
        return summary, (tmp_path / "report.html").read_text()

    return report


def totals(folder):
    return read_npz(folder / "vectors.npz")[0].instructions()


def test_a_decode_loop_has_few_launches_counted_and_the_report_says_so(
    recorded, reported, tmp_path
):
    slices, window = recorded("decode")
    assert (totals(tmp_path)[:-1] > 0).all()
    assert set(slices["counted"][:-1]) == {Counted.MEASURED, Counted.INFERRED}
    summary, page = reported()
    ways = summary["gpu_counts"]
    assert ways["inferred"]["launches"] > 20 * ways["measured"]["launches"]
    assert sum(way["launches"] for way in ways.values()) == len(window)
    assert sum(way["instructions"] for way in ways.values()) == summary["instructions"]["gpu"]
    assert "Inferred from measured launches" in page


def test_a_long_runs_columns_are_functions_with_the_same_totals(
    recorded, in_process, monkeypatch, tmp_path
):
    recorded("decode")
    by_block = totals(tmp_path)
    monkeypatch.setattr(device, "MOST_INFERRED_ENTRIES", 1000)
    in_process(*AGGREGATE)
    assert totals(tmp_path) == pytest.approx(by_block, rel=0.01)
    assert pd.read_csv(tmp_path / "blocks.csv.gz")["offset"].eq(0).all()


def test_each_kernel_of_a_graph_is_a_slice_with_its_own_time(recorded, reported, tmp_path):
    slices, _ = recorded("replay")
    replays = slices[slices["graph"] > 0]
    assert replays.groupby("place")["marker"].agg(["size", "nunique"]).eq([30, 1]).all(axis=None)
    assert (replays["counted"] == Counted.INFERRED).all()
    (timed,) = read_processes(tmp_path / "time")
    assert slices["gpu_ns"].sum() == timed.kernel_times["gpu_ns"].sum()
    path = tmp_path / "slices.parquet"
    assert host_calls(path, read_markers(path))[0] == [*timed.markers, "EXIT"]
    (profiled,) = read_processes(tmp_path / "profile")
    kinds = profiled.work["tag"] >> 24
    assert slices["copies"].sum() == np.isin(kinds, [WorkKind.COPY, WorkKind.FILL]).sum()
    summary, page = reported()
    assert 0 < summary["copies"]["percent"] < 5
    assert "copies and fills" in page


def test_a_graphs_kernels_are_exported_to_a_tool_that_counts_replays(
    recorded, reported, in_process, tmp_path
):
    recorded("replay")
    reported()
    last = read_regions(tmp_path / "regions.csv")[-1]
    in_process("export", "ncu", "--regions=regions.csv", "--output=ncu.sh")
    assert f"--launch-skip {last.first_slice} " in (tmp_path / "ncu.sh").read_text()
    said = in_process("export", "accel-sim", "--regions=regions.csv", status=2).stderr
    assert "cannot trace a chosen replay" in said


def test_kernels_that_run_only_in_graphs_are_in_no_total_of_instructions(recorded, reported):
    slices, window = recorded("jax")
    assert (slices["graph"][window.rows] > 0).all()
    summary, page = reported()
    ways = summary["gpu_counts"]
    assert ways["uncounted"]["launches"] > len(window) / 2
    assert summary["instructions"]["gpu"] == ways["inferred"]["instructions"]
    assert "GPU instructions" not in summary["headline"]
    assert "known by its name, shape and time" in page


def test_the_window_begins_after_cudnns_tuner_whose_choices_are_matched(recorded):
    slices, window = recorded("resnet")
    steps = np.flatnonzero(slices["marker"].str.contains("normal_kernel"))[-14:]
    assert slices["stopwatch"].any() and not slices["stopwatch"][window.rows].any()
    assert window.first_slice <= steps[2]
    loop = slices[steps[2] : steps[-1]]
    assert 0.02 < (loop["agreement"] == 1).mean() < 0.2
    assert (loop["agreement"] > 0).all()
    by_step = loop["gpu_ns"].to_numpy().reshape(11, -1)
    assert np.median(by_step.std(axis=0) / by_step.mean(axis=0)) < 0.05


@pytest.mark.parametrize(
    ("name", "run", "command", "message"),
    [
        ("decode", "profile", AGGREGATE, "its GPU vector is empty"),
        ("replay", "time", MATCH, "no times for the kernels of graph:1"),
    ],
)
def test_lost_records_are_an_error(recorded, in_process, tmp_path, name, run, command, message):
    recorded(name)
    (path,) = (tmp_path / run).glob("*.device")
    np.fromfile(path, WORK)[: 1000 * (name == "decode")].tofile(path)
    assert message in in_process(*command, status=2).stderr


def test_a_replay_that_lost_some_kernels_is_no_shorter_replay(recorded, in_process, tmp_path):
    recorded("replay")
    (path,) = (tmp_path / "time").glob("*.device")
    np.fromfile(path, WORK)[:-40].tofile(path)
    assert "cut short" in in_process(*MATCH, status=2).stderr
