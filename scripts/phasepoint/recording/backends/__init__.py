"""Every back end, by name. docs/architecture.md says how to add one."""

from phasepoint.recording.backends.base import Backend
from phasepoint.recording.backends.command import Command
from phasepoint.recording.backends.cupti import Cupti
from phasepoint.recording.backends.markers import Markers
from phasepoint.recording.backends.mpi import MPI
from phasepoint.recording.backends.ncu import NsightCompute
from phasepoint.recording.backends.nvbit import NVBit
from phasepoint.recording.backends.nvtx import NVTX
from phasepoint.recording.backends.opencl import OpenCL
from phasepoint.recording.backends.openmp import OpenMP
from phasepoint.recording.backends.pin import Pin
from phasepoint.recording.backends.sycl import SYCL
from phasepoint.recording.backends.valgrind import Valgrind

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
