"""Every back end, by name: a folder here, or another package's entry point."""

from phasepoint.backends.base import Backend, MarkerSource, Profiler
from phasepoint.support.registry import Registry

_SOURCES, _PROFILERS = "phasepoint.marker_sources", "phasepoint.profilers"

BACKENDS = Registry[Backend](Backend, __name__, _SOURCES, _PROFILERS)
MARKER_SOURCES = Registry[MarkerSource](MarkerSource, __name__, _SOURCES, key="markers")
PROFILERS = Registry[Profiler](Profiler, __name__, _PROFILERS)


def choices() -> dict[str, list[str]]:
    """The values that a workload's settings can take."""
    cpu, gpu = ([p for p in PROFILERS.values() if p.stream == stream] for stream in ("cpu", "gpu"))
    return {
        "markers": ["auto", *MARKER_SOURCES, "none"],
        "cpu_profiler": ["auto", *(profiler.name for profiler in cpu), "none"],
        "gpu_profiler": [profiler.name for profiler in gpu],
        "gpu_counts": ["auto", *dict.fromkeys(way for profiler in gpu for way in profiler.counts)],
    }
