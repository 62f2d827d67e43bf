import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from phasepoint.backends import BACKENDS
from phasepoint.backends.base import Launch
from phasepoint.formats.stamps import read_processes

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session", autouse=True)
def _built_in_one_call(built):
    names = ("markers", "valgrind", "openmp", "opencl", "mpi", "nvtx", "command", "dispatch")
    built("machine/steady", *(f"native/{name}" for name in names))


@pytest.fixture(scope="session")
def compile_with(tmp_path_factory):
    """Compile a file of programs/ with one of this machine's compilers, as a user would."""

    @functools.cache
    def compile_(compiler, source, *flags):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not on the PATH")
        program = tmp_path_factory.mktemp("program") / Path(source).stem
        words = [compiler, "-O2", PROGRAMS / source, "-o", program, *flags]
        subprocess.run(words, check=True, cwd=program.parent)
        return program

    return compile_


@pytest.fixture
def stamped(built, tmp_path):
    """Run natively under marker sources, and return the processes that passed markers, by rank."""

    def run(command, *names, **variables):
        traces = Path(tempfile.mkdtemp(dir=tmp_path))
        launch = Launch(
            traces, False, {}, {**os.environ, "OMP_WAIT_POLICY": "passive", **variables}
        )
        for folder in built(*(f"native/{name}" for name in ("markers", *names))):
            BACKENDS[folder.name](folder).wrap(launch)
        environment = {**launch.inherited, **launch.variables}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        if done.returncode == 77:
            pytest.skip("this machine's runtime is too old for it")
        assert done.returncode == 0, done.stderr
        marked = [process for process in read_processes(traces) if len(process.stamps)]
        return sorted(marked, key=lambda process: process.rank)

    return run
