"""GPU vectors from our NVBit tool. Timing runs use CUPTI, whose markers have the same names."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from phasepoint.backends.base import Launch, Profiler
from phasepoint.backends.cupti import Cupti
from phasepoint.backends.kits import KITS, kit_folder
from phasepoint.host.gpus import driver_version
from phasepoint.host.toolchain import Tool, Word, run_tool
from phasepoint.support.errors import InputError, warn
from phasepoint.support.shipped import NATIVE

LIBRARY = "libphasepoint_nvbit.so"
README = "README.md"
# The flags of the kit's own makefiles.
DEVICE_CODE = {
    "hooks": ("-dc", "-O3", "-Xptxas=-cloning=no"),
    "count": ("-c", "-Xptxas=-astoolspatch", "--keep-device-functions"),
}


def _stated(path: Path, pattern: str) -> str | None:
    found = re.search(pattern, path.read_text(errors="replace")) if path.is_file() else None
    return found[1] if found else None


def _warn_of_newer_driver(readme: Path) -> None:
    """Only a warning: kits often work on later drivers than their README names."""
    newest = _stated(readme, r"CUDA driver version: *<= *(\d+)")
    driver = driver_version()
    if newest and driver and int(driver.split(".")[0]) > int(newest):
        warn(
            f"This NVBit kit supports drivers up to {newest}, and this machine has {driver}. "
            "If the profile hangs or fails, get a newer kit, or use gpu_profiler: cupti."
        )


class NVBit(Profiler):
    name = "nvbit"
    purpose = "CUDA instruction counts through NVBit"
    stream, replaces = "gpu", Cupti
    tools = ("compiler", "nvcc", "nvdisasm", "nvbit")
    needs_gpu = True

    @classmethod
    def versions(cls, tools: Mapping[str, Tool]) -> dict[str, str]:
        header = kit_folder(tools["nvbit"]) / KITS["nvbit"].header
        release = _stated(header, r'NVBIT_VERSION "(.+)"')
        return super().versions(tools) | ({"nvbit": release} if release else {})

    def build(self, tools: Mapping[str, Tool]) -> None:
        core = kit_folder(tools["nvbit"]) / "core"
        # The driver is checked at each run, which may be on another machine.
        (self.folder / README).symlink_to(core.parent / README)
        compiler = tools["compiler"].find("bin/g++")
        nvcc: list[Word] = [tools["nvcc"].find("bin/nvcc"), f"-ccbin={compiler}", "-arch=all"]
        nvcc += ["-Wno-deprecated-gpu-targets", "-Xcompiler=-fPIC", f"-I{core}"]
        (self.folder / "bin").mkdir()
        for program in ("nvdisasm", "cuobjdump"):
            (self.folder / "bin" / program).symlink_to(tools["nvdisasm"].find(f"bin/{program}"))
        with TemporaryDirectory() as name:
            scratch = Path(name)
            for part, flags in DEVICE_CODE.items():
                run_tool([*nvcc, *flags, NATIVE / self.name / f"{part}.cu"], scratch)
            run_tool([*nvcc, "-dlink", "hooks.o", "count.o", "-o", "linked.o"], scratch)
            # Stands in for the driver: without a link to it, CUDA skips the library silently.
            stub = ("-shared", "-xc", "/dev/null", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so")
            run_tool([compiler, *stub], scratch)
            self.compile_library(
                tools,
                LIBRARY,
                ["profiler.cpp"],
                *(Cupti.definition(), f"-isystem{core}"),
                *sorted(scratch.glob("*.o")),
                core / "libnvbit.a",
                *(tools["nvcc"].find_cuda("lib/libcudart_static.a"), "-lrt"),
                # Device code is found by its sections, which nothing need refer to.
                *("-Wl,--no-gc-sections", "-Wl,--no-as-needed", scratch / "libcuda.so"),
            )

    def wrap(self, launch: Launch) -> None:
        library = str(self.folder / LIBRARY)
        if shlex.quote(library) != library:
            raise InputError(
                f"NVBit hands the path {library} to a shell without quotes. Set tools_dir to a "
                "folder whose path has only ASCII letters, digits, and . _ or -."
            )
        _warn_of_newer_driver(self.folder / README)
        launch.variables["CUDA_INJECTION64_PATH"] = library
        launch.variables["NOBANNER"] = launch.variables["ACK_CTX_INIT_LIMITATION"] = "1"
        launch.add_to_list("PATH", self.folder / "bin")

    def explain_failure(self, output: str) -> str | None:
        if any(sign in output for sign in ("ASSERT FAIL: ", "NVBit ERROR", "ERROR file nvbit")):
            return (
                "NVBit itself failed. Check its README for the GPUs and drivers that it supports, "
                "or use gpu_profiler: cupti."
            )
        return None
