"""Back ends from outside the package, added by entry points alone."""

import os
from pathlib import Path

import pytest
from phasepoint.formats.markers import read_markers
from phasepoint.formats.regions import read_regions
from phasepoint.formats.survey import read_survey

ENTRY_POINTS = """
[phasepoint.profilers]
toy = toy_backends:Toy
[phasepoint.marker_sources]
yields = toy_backends:Yields
"""


def test_a_toy_profiler_and_marker_source_run_in_the_pipeline(
    snakemake, phasepoint, compile_with, tmp_path
):
    installed = tmp_path / "site/toy_backends-1.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-backends\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(ENTRY_POINTS)
    paths = [installed.parent, Path(__file__).with_name("plugin"), os.getenv("PYTHONPATH", "")]
    env = {**os.environ, "PYTHONPATH": ":".join(map(str, paths))}
    workloads = {
        "printed": {
            "command": ["printf", r"T:1:50\n" * 6 + r"T:2:50\n" * 2],
            "cpu_profiler": "toy",
        },
        "yielding": {"command": [str(compile_with("gcc", "yields.c"))]},
    }
    config = {"workloads": workloads, "select": {"regions": 2}}
    targets = ("results/printed/regions.csv", "results/yielding/markers.txt")
    snakemake(tmp_path, *targets, config=config, env=env)

    regions = read_regions(tmp_path / targets[0])
    assert sorted(region.weight for region in regions) == pytest.approx([0.25, 0.75], abs=0.01)
    assert read_survey(tmp_path / "results/yielding/survey.json").markers == "yields"
    assert read_markers(tmp_path / targets[1]) == ["mark:yield"] * 7 + ["EXIT"]
    said = phasepoint("doctor", env=env, cwd=tmp_path).stdout
    assert all(words in said for words in ("that the program prints", "sched_yield", "accel-sim"))
