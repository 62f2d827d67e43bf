"""Another package's profiler and source of markers."""

from pathlib import Path

from phasepoint.backends.base import MarkerSource, Profiler
from phasepoint.formats.imported import FOLDER, Imported, write_imported


class Toy(Profiler):
    """Takes what the program prints for its vectors."""

    name, purpose, stream = "toy", "vectors that the program prints", "cpu"
    tools, uses_markers, follows_markers = (), False, False

    def wrap(self, launch):
        (launch.traces / FOLDER).mkdir()
        launch.wrappers += ["sh", "-c", '"$@" > "$0"', str(launch.traces / FOLDER / "toy.bb")]
        write_imported(launch.traces, Imported({"cpu": "toy.bb"}, None))


class Yields(MarkerSource):
    name, purpose, native = "yields", "slices at sched_yield", Path(__file__).parent
    markers, events, number, priority = "yields", "yields", 63, 5

    def build(self, tools):
        self.compile_library(tools, "libphasepoint_yields.so", ["yields.cpp"])

    def wrap(self, launch):
        launch.add_to_list("LD_PRELOAD", self.folder / "libphasepoint_yields.so")
