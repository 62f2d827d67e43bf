import os
import subprocess
from pathlib import Path

import pytest
from phasepoint.cli import main
from phasepoint.formats.origin import read_origin
from phasepoint.formats.workload import digest_key, read_private_workload
from phasepoint.record.digests import Digests
from phasepoint.record.staleness import first_change

RESULTS = Path("results")
WORKLOAD = RESULTS / "workload.json"


class Program:
    """Declares a command and runs it natively, in this process and the current folder."""

    def __init__(self, backends):
        self.backends = [str(folder) for folder in backends]

    def declare(self, *words):
        self.words = [str(word) for word in words or self.words]
        assert main(["declare", f"--output={WORKLOAD}", "--directory=.", *self.words]) == 0

    def run(self, *flags, output="survey.json", status=0):
        words = ["survey", f"--workload={WORKLOAD}", f"--program-log={RESULTS}/log", *flags]
        assert (
            main([*words, f"--output={RESULTS / output}", "--backends", *self.backends]) == status
        )
        return (RESULTS / "log").read_text()

    def first(self, *words, **options):
        self.declare(*words)
        return self.run(**options)

    def again(self, **options):
        return self.run(f"--same-as={RESULTS}/survey.json", output="again.json", **options)

    def change(self, *words):
        self.declare(*words)
        origin, workload = read_origin(RESULTS / "survey.json"), read_private_workload(WORKLOAD)
        with Digests(RESULTS) as digests:
            return first_change(origin, workload, digest_key(WORKLOAD), digests)


@pytest.fixture
def program(built, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return Program(built("native/markers", "native/files"))


@pytest.fixture
def write():
    def write_(name, text, old=False):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
        if old:
            os.utime(name, (1e9, 1e9))

    return write_


@pytest.fixture
def gcc():
    def compile_(source, *flags):
        subprocess.run(["gcc", "-xc", "-", *flags], input=source, text=True, check=True)

    return compile_
