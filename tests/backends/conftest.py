import functools
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session", autouse=True)
def _built_in_one_call(built):
    names = ("markers", "valgrind", "openmp", "opencl", "mpi", "nvtx", "command")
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
