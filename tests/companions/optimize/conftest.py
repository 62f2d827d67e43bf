import os
import subprocess
from pathlib import Path

import pytest
from phasepoint.companions.optimize.hardware import Hardware
from phasepoint.companions.optimize.parsing import parse
from phasepoint.companions.optimize.planning import KINDS, make_plan
from phasepoint.companions.optimize.trials import SANITIZER_TOOLS

EMULATOR = Path(__file__).parent / "emulator"


@pytest.fixture(scope="session")
def emulator():
    """A folder laid out as a CUDA toolkit, whose nvcc builds for the CPU."""
    return EMULATOR


@pytest.fixture(scope="session")
def plan_of(tmp_path_factory):
    def plan(text, hardware=None, kinds=KINDS, per_thread=(1,), toolkit=EMULATOR, beside=None):
        path = tmp_path_factory.mktemp("source") / "kernels.cu"
        path.write_bytes(text.encode())
        for name, content in (beside or {}).items():
            path.with_name(name).write_text(content)
        source = parse(path, [f"--cuda-path={toolkit}"])
        return source, make_plan(source, hardware or Hardware(), kinds, per_thread)

    return plan


@pytest.fixture
def optimize_here(in_process, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toolkit = ["--", "--cuda-device-only", f"--cuda-path={EMULATOR}", "--cuda-gpu-arch=sm_90"]
    return lambda *words, **options: in_process("optimize", *words, *toolkit, **options)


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


@pytest.fixture(scope="session")
def on_a_gpu(nvcc):
    """Check that a rewritten program prints what the original does, and passes the sanitizer."""

    def check(*texts):
        # The host fills and reads the arrays in place.
        head = "#include <cstdio>\n#include <cstring>\n#define cudaMalloc cudaMallocManaged\n"
        # In a changed loop, nvcc may fuse the other product of a·b + c·d, which rounds differently.
        old, new = (nvcc(head + text, "-fmad=false") for text in texts)
        assert subprocess.check_output([new]) == subprocess.check_output([old])
        for tool in SANITIZER_TOOLS:
            words = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=9", new]
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL)

    return check
