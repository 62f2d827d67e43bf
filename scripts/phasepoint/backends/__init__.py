"""Every back end, by name. docs/architecture.md says how to add one."""

from phasepoint.backends.base import Backend
from phasepoint.backends.command import Command
from phasepoint.backends.cupti import Cupti
from phasepoint.backends.markers import Markers
from phasepoint.backends.mpi import MPI
from phasepoint.backends.ncu import NsightCompute
from phasepoint.backends.nvbit import NVBit
from phasepoint.backends.nvtx import NVTX
from phasepoint.backends.opencl import OpenCL
from phasepoint.backends.openmp import OpenMP
from phasepoint.backends.pin import Pin
from phasepoint.backends.sycl import SYCL
from phasepoint.backends.valgrind import Valgrind

BACKENDS: dict[str, type[Backend]] = {
    backend.name: backend
    for backend in (
        Command,
        Cupti,
        Markers,
        MPI,
        NsightCompute,
        NVBit,
        NVTX,
        OpenCL,
        OpenMP,
        Pin,
        SYCL,
        Valgrind,
    )
}
