"""One small study through Snakemake, with both simulators, and what a change then repeats."""

import json
import os
import re

import yaml


def test_a_study_runs_and_then_repeats_only_what_changed(
    phasepoint, tools_config, sweeps, cold_design, tmp_path
):
    # The command does not name the file that is changed below.
    (tmp_path / "mine.cfg").write_text("include l2.cfg")
    (tmp_path / "l2.cfg").write_text(str(2 << 20))
    model = {"simulator": "model", "l2": {"size": "256KiB"}}
    designs = {"small": model, "mine": cold_design("mine.cfg")}

    def run(*words, status=0):
        config = yaml.safe_load(tools_config.read_text()) | {"designs": designs}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        words = ["run", "sweeps", "--target=designs", "--cores=1", *words]
        return phasepoint(*words, cwd=tmp_path, status=status).stderr

    run("--validate", "--interval=100000", "--regions=1", "--", *sweeps)
    results = tmp_path / "results/sweeps"
    found = json.loads((results / "designs.json").read_text())["designs"]
    assert list(found) == ["small", "mine"] and (results / "designs.html").exists()
    assert found["mine"]["ratios"]["cycles"]["full"] < 0.8
    assert 0 < found["mine"]["metrics"]["ipc"]["estimate"] < 1

    # Other contents under the old date, and a new design that crashes.
    config, dates = tmp_path / "l2.cfg", (tmp_path / "l2.cfg").stat()
    config.write_text(str(1 << 20))
    os.utime(config, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    crash = ["false", "{skip}", "{warmup}", "{instructions}", "{output}"]
    designs |= {
        "new": model | {"l3": {"size": "4MiB"}},
        "bad": designs["mine"] | {"command": crash},
    }
    said = run("--snakemake=--keep-going", status=2)
    steps = re.findall(r"^\[.*\] (.*?)(?: \d+)?$", said, re.MULTILINE)
    assert sorted(steps) == ["select for designs", "simulate bad", "simulate mine", "simulate new"]
    assert re.search(r"error: Design bad failed on region \d \(slice \d+\) of sweeps", said)
    assert "l2.cfg of design mine changed" in said
    assert not list(results.glob("designs.*"))
    assert len(list(results.glob("designs/simulations/*/*.json"))) == 4 + 1
