import functools
import subprocess
import sys
from pathlib import Path

import pytest
from phasepoint.formats.survey import read_survey, sites_as_text
from phasepoint.formats.workload import Workload, write_workload

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def tracer(built):
    program = built("native/native")[0] / "tracer"
    if "ptrace" not in subprocess.check_output([program, "--means"], text=True):
        pytest.skip("this machine forbids ptrace")
    return program


@pytest.fixture(scope="session")
def subject(compile_program):
    return functools.partial(compile_program, HERE / "subject.c")


@pytest.fixture(scope="session")
def forbid(compile_program):
    """The words that run a command without the named system call."""
    numbers = {"ptrace": 101, "perf_event_open": 298}
    program = compile_program(HERE / "forbid.c")
    return lambda *calls: [str(word) for call in calls for word in (program, numbers[call])]


@pytest.fixture
def steps(in_process, built, tracer, tmp_path):
    """The steps of a program that has no markers, by hand and in this process."""

    class Steps:
        def words(self, step, *flags):
            return [
                *(step, "--workload=workload.json", "--program-log=log", *flags, "--backends"),
                *built("native/markers", "native/native"),
            ]

        def declare(self, *command):
            workload = Workload(list(map(str, command)), [], {}, str(tmp_path), {})
            write_workload(tmp_path / "workload.json", workload)

        def search(self, *command, status=0):
            self.declare(*command)
            words = self.words("survey", "--search=always", "--output=survey.json")
            said = in_process(*words, status=status).stderr
            return said if status else read_survey(tmp_path / "survey.json").sites

        def profile(self, sites, container=()):
            option = f"--option=sites={sites_as_text(sites)}"
            words = self.words("profile", option, "--output=profile")
            if container:
                command = [*container, sys.executable, "-m", "phasepoint", *words]
                subprocess.run(command, cwd=tmp_path, check=True)
            else:
                in_process(*words)
            in_process("aggregate", "--profile=profile", "--output=.")

    return Steps()
