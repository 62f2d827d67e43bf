"""Which command `phasepoint run NAME` runs when it is given none."""

import sys
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
import yaml
from phasepoint.cli import main
from phasepoint.formats.config import read_config
from phasepoint.pipeline import run
from phasepoint.pipeline.config import merged


@pytest.fixture
def command_of(tmp_path, monkeypatch):
    given = []

    def run_snakemake(target, configs, *_):
        given.append(merged(map(read_config, configs))["workloads"]["mine"]["command"])
        return 0

    def command_of_(*words):
        assert main(["run", "mine", *words]) == 0
        return given[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "run_snakemake", run_snakemake)
    return command_of_


def test_a_dry_run_is_not_remembered(command_of):
    command_of("--snakemake=-n", "--", "first")
    assert not Path("results/mine").exists()
    command_of("--", "first")
    assert command_of("--snakemake=--dry-run", "--", "second") == ["second"]
    assert command_of() == ["first"]


def test_the_later_of_the_configs_command_and_the_command_lines_holds(command_of):
    def configure(word):
        Path("config.yaml").write_text(yaml.dump({"workloads": {"mine": {"command": [word]}}}))

    command_of("--", "first")
    configure("second")
    assert command_of() == command_of() == ["second"]
    assert command_of("--", "third") == command_of() == ["third"]
    configure("fourth")
    assert command_of() == ["fourth"]


def test_a_slow_pipeline_replaces_the_remembered_input_and_an_idle_pipe_does_not():
    ask = f"{sys.executable} -c 'from phasepoint.pipeline.stdin import *; print(is_fed())'"
    script = f"{ask}; cat | {{ exec {ask}; }}"
    with Popen(["sh", "-c", script], stdin=PIPE, stdout=PIPE, text=True) as shell:
        assert [shell.stdout.readline() for _ in range(2)] == ["False\n", "True\n"]
