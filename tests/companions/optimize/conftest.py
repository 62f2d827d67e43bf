import os
import subprocess
from pathlib import Path

import pytest
from phasepoint.companions.optimize.hardware import Hardware
from phasepoint.companions.optimize.parsing import parse
from phasepoint.companions.optimize.planning import KINDS, make_plan

EMULATOR = Path(__file__).parent / "emulator"


@pytest.fixture(scope="session")
def emulator():
    """A folder laid out as a CUDA toolkit, whose nvcc builds for the CPU."""
    return EMULATOR


@pytest.fixture(scope="session")
def plan_of(tmp_path_factory):
    def plan(text, hardware=None, kinds=KINDS, per_thread=(1,), toolkit=EMULATOR):
        path = tmp_path_factory.mktemp("source") / "kernels.cu"
        path.write_bytes(text.encode())
        source = parse(path, [f"--cuda-path={toolkit}"])
        return source, make_plan(source, hardware or Hardware(), kinds, per_thread)

    return plan


@pytest.fixture(scope="session")
def emulate(tmp_path_factory):
    """Compile a program, and return a function that runs it."""

    def compile_(text):
        folder = tmp_path_factory.mktemp("emulated")
        (folder / "program.cu").write_bytes(text.encode("latin-1"))
        subprocess.run(
            [EMULATOR / "bin/nvcc", "program.cu", "-o", "program"], cwd=folder, check=True
        )
        return lambda **variables: subprocess.run(
            [folder / "program"], env=os.environ | variables, capture_output=True, text=True
        )

    return compile_


@pytest.fixture(scope="session")
def nvcc(tmp_path_factory):
    """Compile a program for this machine's GPU."""

    def compile_(text, *flags):
        folder = tmp_path_factory.mktemp("native")
        (folder / "program.cu").write_text(text)
        subprocess.run(
            ["nvcc", "-arch=native", *flags, "program.cu", "-o", "program"], cwd=folder, check=True
        )
        return folder / "program"

    return compile_
