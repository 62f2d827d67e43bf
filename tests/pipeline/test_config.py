"""Which config is read, and what `doctor` makes of it and of the machine."""

import subprocess
from pathlib import Path

import pytest
from phasepoint.backends import BACKENDS
from phasepoint.cli import main
from phasepoint.pipeline.config import local_configs


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "ours", "warned"),
    [
        ("\ufeffworkloads: {}\r\n", True, False),
        ('"tools" : [broken', True, False),
        ("workload:\n  mine: {command: x}", True, False),
        ("select: {regions: 5}", True, False),
        ("select: {regions: 5}\nthreads: 4", True, False),
        ("timing: {runs: 5", True, False),
        ("machine: frontier\nports: [80]", False, True),
        ("timing: {step: 0.1}\nmesh: fine", False, True),
        ("mesh: fine\nsteps: 3", False, False),
    ],
)
def test_a_config_that_may_be_ours_is_never_ignored_in_silence(capsys, text, ours, warned):
    Path("config.yaml").write_text(text)
    assert bool(local_configs()) == ours
    assert ("--configfile config.yaml" in capsys.readouterr().err) == warned


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"tools: {", "not valid YAML"),
        (b"tools: {compiler: {a: b}}", "tools.compiler"),
        (b"tools: {compiler: /gr\xf6\xdfe}", "Save it as UTF-8"),
    ],
)
def test_doctor_names_what_is_wrong_with_a_config(capsys, content, cause):
    Path("config.yaml").write_bytes(content)
    assert main(["doctor"]) == 2 and cause in capsys.readouterr().err


@pytest.mark.parametrize(("backend", "program"), [("pin", "make"), ("mpi", "mpirun")])
def test_a_back_end_names_the_program_that_it_lacks(monkeypatch, backend, program):
    monkeypatch.setenv("PATH", "")
    assert program in " ".join(BACKENDS[backend].fixes())


def test_doctor_notices_an_opencl_loader_without_layers(phasepoint):
    subprocess.run(["g++", "-shared", "-xc", "/dev/null", "-o", "libOpenCL.so.1"], check=True)
    said = phasepoint("doctor", env={"LD_LIBRARY_PATH": str(Path.cwd())}).stdout
    assert "libOpenCL.so.1 takes no layers" in said
