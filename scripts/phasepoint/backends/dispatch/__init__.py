"""Makes timing runs take the code that a profile under Valgrind took, and checks that they did.

Valgrind presents any recent processor as a Haswell, and many libraries choose their code by that.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from phasepoint.backends.base import Backend, Launch
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_dispatch.so"
_GLIBC = "GLIBC_TUNABLES"
"""A list, to which ours is added."""
_AVX512 = ("AVX512F", "AVX512CD", "AVX512BW", "AVX512DQ", "AVX512VL")
_NUMPY_GROUPS = ("X86_V4", *(f"AVX512_{group}" for group in ("SKX", "CLX", "CNL", "ICL", "SPR")))
_TUNED_FOR_HASWELL = {"OPENBLAS_CORETYPE": "Haswell", "NUMBA_CPU_NAME": "haswell"}
_WITHOUT_EXTENSIONS = {
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "DNNL_MAX_CPU_ISA": "AVX2",
}
_WITHOUT_AVX512 = {
    "NUMBA_CPU_FEATURES": "+avx2",
    "CL_CONFIG_CPU_TARGET_ARCH": "core-avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NPY_DISABLE_CPU_FEATURES": " ".join((*_AVX512[:2], *_NUMPY_GROUPS)),
    _GLIBC: "glibc.cpu.hwcaps=" + ",".join(f"-{feature}" for feature in _AVX512),
}


def _processor_flags() -> set[str]:
    found = re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return set(found[1].split()) if found else set()


def as_haswell(flags: set[str], own: Mapping[str, str]) -> dict[str, str]:
    """Variables for a processor with these flags. The program's own stay: its profile had them."""
    wanted = dict(_TUNED_FOR_HASWELL) if "avx2" in flags else {}
    if flags & {"avx512f", "avx_vnni"}:
        wanted |= _WITHOUT_EXTENSIONS
    if "avx512f" in flags:
        wanted |= _WITHOUT_AVX512
    if "NPY_ENABLE_CPU_FEATURES" in own:
        wanted.pop("NPY_DISABLE_CPU_FEATURES", None)  # NumPy refuses the two together.
    return {name: value for name, value in wanted.items() if name not in own or name == _GLIBC}


class Dispatch(Backend):
    name = "dispatch"
    purpose = "timing runs that take the code that Valgrind profiled"

    def build(self, tools: Mapping[str, Tool]) -> None:
        self.compile_library(tools, LIBRARY, ["sampler.cpp"])

    @classmethod
    def steering(cls, own: Mapping[str, str]) -> dict[str, str]:
        return as_haswell(_processor_flags(), own)

    def wrap(self, launch: Launch) -> None:
        for name, value in self.steering(launch.inherited).items():
            launch.add_to_list(name, value)
        launch.add_to_list("LD_PRELOAD", self.folder / LIBRARY)
