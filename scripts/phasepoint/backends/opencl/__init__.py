"""OpenCL launches through a layer: their durations, and in a profile their shapes."""

import ctypes
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from phasepoint.backends.base import Launch, MarkerSource
from phasepoint.host.toolchain import Tool

LIBRARY = "libphasepoint_opencl.so"


def _has_runtime() -> bool:
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
    return vendors.is_file() or any(vendors.glob("*.icd")) or "OCL_ICD_FILENAMES" in os.environ


def _loader() -> Path | None:
    """The libOpenCL that a program started from here would get."""
    try:
        ctypes.CDLL("libOpenCL.so.1")
    except OSError:
        return None
    mapped = (Path(mapping.path) for mapping in psutil.Process().memory_maps())
    return next((path for path in mapped if path.name.startswith("libOpenCL.so")), None)


class OpenCL(MarkerSource):
    name = "opencl"
    purpose = "OpenCL launches: shapes and kernel times"
    markers, events = "opencl", "OpenCL launches"
    number, priority = 4, 40

    @classmethod
    def fixes(cls) -> Iterator[str]:
        yield from super().fixes()
        if not _has_runtime():
            yield "Install an OpenCL runtime, such as your GPU vendor's or PoCL."
        loader = _loader()
        if not loader:
            yield "Install an OpenCL loader, such as ocl-icd 2.3 or later."
        # No call tells whether a loader takes layers, but one that does reads this variable.
        elif b"OPENCL_LAYERS" not in loader.read_bytes():
            yield f"{loader} takes no layers. Put ocl-icd 2.3 or later first in LD_LIBRARY_PATH."

    def build(self, tools: Mapping[str, Tool]) -> None:
        # The loader may unload its layers while our exit handler is still to run.
        self.compile_library(tools, LIBRARY, ["layer.cpp"], "-Wl,-z,nodelete")

    def wrap(self, launch: Launch) -> None:
        launch.add_to_list("OPENCL_LAYERS", self.folder / LIBRARY)
        if launch.profiling:
            launch.variables["PHASEPOINT_SHAPES"] = "1"
