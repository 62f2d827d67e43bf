"""Markers in any binary, and CPU vectors from samples of a native run (native/tracer)."""

import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from phasepoint.backends.base import Launch, MarkerSource, Profiler
from phasepoint.formats.survey import sites_from_text
from phasepoint.host.toolchain import Tool, run_tool
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import NATIVE

SHORTEST_PERIOD_NS, SURVEY_PERIOD_NS, LONGEST_PERIOD_NS = 200_000, 500_000, 1_000_000
WANTED_SAMPLES = 20_000
"""In a virtual machine a sample can cost 40 µs, so a long run takes them less often."""
SOURCES = NATIVE / "tracer"


@cache
def _working_means(tracer: Path) -> list[str]:
    return subprocess.run([tracer, "--means"], capture_output=True, text=True).stdout.split()


class Native(MarkerSource, Profiler):
    """Its options: `sites`, the markers that were found; `trial`, to count them instead of
    stamping them; `survey`, to sample a run that is no profile; and `cpu_ns`, the CPU time that
    the survey saw."""

    name = "native"
    purpose = "markers in any binary, and CPU vectors at native speed"
    markers, events = "loops", "passes of loops and functions"
    number, priority = 8, 0
    stream = "cpu"
    uses_markers = False

    @classmethod
    def source_files(cls) -> list[Path]:
        return [*super().source_files(), *sorted(SOURCES.iterdir())]

    @property
    def tracer(self) -> Path:
        return self.folder / "tracer"

    def build(self, tools: Mapping[str, Tool]) -> None:
        # Linked statically, so that the libraries that are preloaded for the program pass it by.
        flags = ["-std=c++17", "-O1", "-Wall", "-static", "-s", self.definition()]
        compiler = tools["compiler"].find("bin/g++")
        run_tool([compiler, *flags, SOURCES / "tracer.cpp", "-o", self.tracer])

    def require_ptrace(self) -> None:
        if "ptrace" not in _working_means(self.tracer):
            raise InputError(
                "Markers are put into a program through ptrace, which is forbidden here."
            )

    def require_samples(self) -> None:
        if not _working_means(self.tracer):
            raise InputError(
                "This machine forbids both perf_event_open and ptrace, so a native run cannot be "
                "sampled. Allow one of them, or set `cpu_profiler: valgrind`."
            )

    def wrap(self, launch: Launch) -> None:
        flags = [*self._sampling_flags(launch), *self._marker_flags(launch)]
        if flags:
            launch.wrappers += [str(self.tracer), f"--traces={launch.traces}", *flags, "--"]

    def _sampling_flags(self, launch: Launch) -> list[str]:
        if not launch.profiling and "survey" not in launch.options:
            return []
        if launch.profiling:
            self.require_samples()
        # A survey asks where the time goes.
        usable = [m for m in _working_means(self.tracer) if launch.profiling or m != "counters"]
        launch.uses_ptrace |= usable == ["ptrace"]
        suited = int(launch.options.get("cpu_ns", 0)) // WANTED_SAMPLES
        suited = min(max(suited, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS)
        period_ns = suited if launch.profiling else SURVEY_PERIOD_NS
        return [f"--sample={usable[0]}", f"--period={period_ns}"] if usable else []

    def _marker_flags(self, launch: Launch) -> list[str]:
        if "sites" not in launch.options:
            return []
        launch.uses_ptrace = True
        listed = launch.traces / "sites.txt"
        records = (
            f"{s.marker}\n{s.module}\n{s.code}\n{s.file_offset} {s.stride} {s.relative_at}\n"
            for s in sites_from_text(launch.options["sites"])
        )
        listed.write_bytes(os.fsencode("".join(records)))
        return [f"--sites={listed}", *["--trial"] * ("trial" in launch.options)]

    def finish(self, traces: Path) -> None:
        from phasepoint.backends.native.places import store_samples

        store_samples(traces)
