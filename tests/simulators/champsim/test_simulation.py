"""What ChampSim really wrote, and what becomes of it."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from phasepoint.simulators.measurements import read_file
from phasepoint.support.errors import InputError

RECORDED = Path(__file__).with_name("recorded")
FIGURES = [30_000, 17_451, 3]


def test_the_text_and_the_json_give_the_same_figures():
    text, stored = (
        read_file(RECORDED / f"region.{kind}").table.iloc[0] for kind in ("txt", "json")
    )
    assert text[["instructions", "cycles", "llc_misses"]].tolist() == FIGURES
    assert np.allclose(text, stored[text.index], rtol=1e-3, equal_nan=True)


def test_a_run_that_started_its_trace_again_is_refused():
    with pytest.raises(InputError, match="reached the end of its trace"):
        read_file(RECORDED / "wrapped.txt")


@pytest.fixture
def simulate(traced, tmp_path):
    """Runs a region under a script, which has `replay NAME [SED]` to give a recorded output."""
    traced.capture(2, 9)

    def run(script, **settings):
        (binary := tmp_path / "champsim").write_text(
            f"#!/bin/sh\nfrom={shlex.quote(str(RECORDED))} json=$2 trace=$7\n"
            'replay() { cat "$from/$1.txt"; sed "$2" "$from/$1.json" >"$json"; }\n' + script
        )
        binary.chmod(0o755)
        (traced.folder / "ours/9.json").unlink(missing_ok=True)
        return traced.simulate(9, binary=str(binary), **settings)

    return run


def test_the_colder_run_gives_the_doubt_and_counts_as_warm_up(simulate, traced):
    colder = f's/"cycles":{FIGURES[1]}/"cycles":{FIGURES[1] + 500}/'
    outcome = simulate(
        f"case $trace in */check.*) replay region '{colder}';; *) replay region;; esac"
    )
    assert (outcome.counts["cycles"], outcome.doubts["cycles"]) == (FIGURES[1], 500)
    assert outcome.rates["ipc"] == pytest.approx(FIGURES[:2])
    lengths = json.loads((traced.folder / "captures/captured/9/lengths.json").read_text())
    assert outcome.warmup == sum(lengths["warmups"].values()) + 30_000


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("replay region; kill -ABRT $$", "Abort"),
        ("case $trace in */check.*) exit 1;; esac; replay region", "exited with status 1"),
        ("replay region; sleep 60", "stopped after 2 s"),
        ("replay wrapped", "started it again"),
        ("""replay region 's/"instructions":300/"instructions":299/'""", "not 30,000"),
        ("replay region 's/.....$//'", "is cut short"),
        ("echo done", "wrote nothing to --json"),
    ],
)
def test_a_failed_simulation_gives_no_outcome(script, message, simulate, capsys):
    assert simulate(script, timeout=2 if "sleep" in script else None) is None
    said = capsys.readouterr().err
    assert "Design ours failed on region 7 (slice 9)" in said and message in said


@pytest.mark.parametrize("source", ["program", "trace"])
def test_a_study_holds_champsims_whole_run(
    source, champsim, static_sweeps, whole_trace, phasepoint, tools_config, tmp_path
):
    designs = {"base": {"simulator": "champsim", "binary": str(champsim), "warmup": 20_000}}
    config = yaml.safe_load(tools_config.read_text()) | {"designs": designs}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    words = ["--target=designs", "--validate", "--interval=20000", "--regions=10", "--cores=1"]
    words += ["--", static_sweeps, 2] if source == "program" else [f"--trace={whole_trace}"]
    phasepoint("run", "sweeps", *words, cwd=tmp_path)
    found = json.loads((tmp_path / "results/sweeps/designs.json").read_text())
    cycles = found["designs"]["base"]["metrics"]["cycles"]
    assert cycles["low"] <= cycles["full"] <= cycles["high"]
    assert cycles["estimate"] == pytest.approx(cycles["full"], rel=0.05)
