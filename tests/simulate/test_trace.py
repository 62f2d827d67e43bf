"""A study of a trace that the user already has, with slices that the simulator cuts."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml
from phasepoint.pipeline.settings import Node
from phasepoint.pipeline.study_profile import study_profile
from phasepoint.pipeline.workloads import WorkloadSettings
from phasepoint.simulate.designs import DEFAULT_DESIGNS, read_designs
from phasepoint.support.errors import InputError


def test_a_trace_is_studied_and_repeated_when_its_contents_change(
    phasepoint, tools_config, tmp_path, monkeypatch
):
    (about := tmp_path / "site/toy-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: toy\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[phasepoint.simulators]\ntoy = toy_tracer:Toy\n")
    shutil.copy(Path(__file__).with_name("toy_tracer.py"), about.parent)
    monkeypatch.setenv("PYTHONPATH", str(about.parent))
    (trace := tmp_path / "toy.trace").write_text("0 5000\n" * 20)
    designs = {"slow": {"simulator": "toy", "cpi": 3}}

    def run(*words):
        config = yaml.safe_load(tools_config.read_text()) | {"designs": designs}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        said = phasepoint("run", "toy", "--cores=1", *words, cwd=tmp_path).stderr
        found = json.loads((tmp_path / "results/toy/designs.json").read_text())["designs"]
        cycles = {name: design["metrics"]["cycles"]["estimate"] for name, design in found.items()}
        return re.findall(r"^\[.*\] ((?:profil|simulate).*?)(?: \d+)?$", said, re.M), cycles

    assert run("--trace=toy.trace", "--regions=1")[1] == {"slow": pytest.approx(300_000)}
    designs["fast"] = {"simulator": "toy", "cpi": 1}
    trace.touch()
    assert run()[0] == ["simulate fast"]
    del designs["slow"]
    trace.write_text("0 7000\n" * 20)
    os.utime(trace, (1, 1))
    assert run()[1] == {"fast": pytest.approx(140_000)}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"trace": __file__}, "is a trace, but design small needs a program"),
        ({"trace": __file__, "command": ["true"]}, "both a command and a trace"),
        ({"trace": "lost.xz"}, "the trace lost.xz does not exist"),
    ],
)
def test_a_trace_that_cannot_be_studied_is_refused(given, message):
    settings = WorkloadSettings(name="w", node=Node(), **given)
    with pytest.raises(InputError, match=message):
        study_profile(Path("results/w"), settings, read_designs(DEFAULT_DESIGNS))


def test_plain_snakemake_does_not_run_a_trace(snakemake, tmp_path):
    config = {"workloads": {"w": {"trace": __file__}}}
    done = snakemake(tmp_path, "results/w/report.html", config=config, status=2)
    assert "w is a trace, which cannot be run" in done.stderr
