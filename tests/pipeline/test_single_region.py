"""A program that is one parallel region, and whose runs differ, with nothing but its command."""

import json
import re

import pandas as pd
import pytest
from phasepoint.formats.markers import read_markers, split_barrier


def test_it_is_cut_at_barriers_and_scored_after_its_tuning(
    phasepoint, in_process, tools_config, compile_program, tmp_path
):
    program = compile_program("settles.c", "-fopenmp", "-g")
    short = ["--runs", 1, "--pilots", 1, "--regions", 5, "--threads", 2]
    # Threads that spin would take minutes on a busy machine.
    short += ["--env=OMP_WAIT_POLICY=passive"]
    phasepoint("run", "w", "--configfile", tools_config, *short, "--", program, cwd=tmp_path)
    results = tmp_path / "results/w"
    markers = read_markers(results / "markers.txt")
    assert sum(bool(split_barrier(marker)) for marker in markers) == 60 + 2 * 300

    summary = json.loads((results / "summary.json").read_text())
    assert 60 <= summary["window"][0] <= 64
    assert any("The runs differ up to slice" in warning for warning in summary["warnings"])
    score = summary["metrics"]["wall_ns"]
    (differences,) = score["differences"]
    assert differences["surplus_percent"] > 0

    page = (results / "report.html").read_text()
    assert re.search(r">multiply</code> <span[^>]*>settles\.c:1[23]<", page)
    assert re.search(r"barrier in <code[^>]*>main\._omp_fn\.0</code> <span[^>]*>settles\.c:", page)

    # The table that scripts read holds the run's own total too.
    table = pd.read_csv(results / "timing/run1.csv")
    assert table.equals(pd.read_parquet(results / "timing/run1.parquet").astype(int))
    within = table.loc[summary["window"][0] : summary["window"][1]]
    assert within["wall_ns"].sum() == pytest.approx(score["measured"])
    own = score["estimate"] * (1 + differences["surplus_percent"] / 100)
    assert score["high"] is None or score["high"] >= own

    # The loop's barriers are calls of one function, whose count the tuning has moved.
    said = in_process("export", "looppoint", "--regions", results / "regions.csv", status=2).stderr
    assert "a later run would not find the regions" in said
