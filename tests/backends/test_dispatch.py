"""Valgrind presents another processor, yet the code that is timed must be the code profiled."""

import sys
from pathlib import Path

import pytest
from phasepoint.backends.dispatch import as_haswell
from phasepoint.formats.runs import processor_name, read_run

PROFILED, TIMED = ["markers", "valgrind"], ["markers", "dispatch"]
needs_avx2 = pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="no AVX2")


@needs_avx2
@pytest.mark.skipif("i7-4" in processor_name(), reason="Valgrind presents this very processor")
@pytest.mark.parametrize("flags", [("-pie", "-fPIE"), ("-no-pie",)])
def test_other_code_than_was_profiled_is_refused(stages, compile_program, flags):
    command = [compile_program(Path(__file__).parent / "programs/by_processor.c", *flags)]
    stages.profile(command, PROFILED)
    said = stages.time(command, TIMED, status=2)
    assert "code that the profile never ran, most of it in by_processor" in said
    assert len(stages.time(command, TIMED, env={"ONLY_ONE": "1"})) == 2


@needs_avx2
def test_openblas_takes_valgrinds_kernels_in_the_timed_and_the_bare_run(stages):
    script = """import numpy, phasepoint, threadpoolctl
phasepoint.mark("loaded")
with open("chosen", "a") as file:
    print(*(pool.get("architecture") for pool in threadpoolctl.threadpool_info()), file=file)"""
    stages.record("time", [sys.executable, "-c", script], TIMED, "--baseline")
    assert (stages.folder / "chosen").read_text().split() == ["Haswell"] * 2
    assert read_run(stages.folder / "time").steering["OPENBLAS_CORETYPE"] == "Haswell"


def test_only_what_the_processor_has_is_turned_off_and_the_users_choices_stay():
    assert as_haswell({"avx"}, {}) == {}
    assert as_haswell({"avx2"}, {}).keys() == {"OPENBLAS_CORETYPE", "NUMBA_CPU_NAME"}
    own = {"OPENBLAS_CORETYPE": "Zen", "NPY_ENABLE_CPU_FEATURES": "AVX2", "GLIBC_TUNABLES": "a=1"}
    variables = as_haswell({"avx2", "avx512f"}, own)
    assert variables["ATEN_CPU_CAPABILITY"] == "avx2"
    assert variables["GLIBC_TUNABLES"].endswith("-AVX512VL")
    assert not {"OPENBLAS_CORETYPE", "NPY_DISABLE_CPU_FEATURES"} & variables.keys()
