"""Which chains to time on the CPU. They are always shuffled, to defeat the prefetchers."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from phasepoint.companions.machine.topology.cpu_analysis import find_plateaus, find_size, latencies
from phasepoint.companions.machine.topology.edges import geometric_sizes, whole_strides
from phasepoint.companions.machine.topology.levels import KIB, MIB
from phasepoint.companions.machine.topology.recording import Probe
from phasepoint.formats.runs import processor_name

_STRIDE = 64
# Passes lie apart in time, so that a burst of other work can't spoil all of a point's repeats.
_LARGEST_BY_PASS = (512 * MIB, 64 * MIB, 64 * MIB, *[4 * MIB] * 7)


def _stated_caches(cpu: int) -> dict[str, int]:
    """The kernel's data cache sizes by level, to show beside the measured ones."""
    sizes = {}
    for size in Path(f"/sys/devices/system/cpu/cpu{cpu}/cache").glob("index*/size"):
        if size.with_name("type").read_text().strip() != "Instruction":
            level = size.with_name("level").read_text().strip()
            sizes[level] = int(size.read_text().strip().removesuffix("K")) * KIB
    return dict(sorted(sizes.items()))


def sweep_cpu(probe: Probe) -> None:
    def chase(name: str, sizes: Iterable[int], stride: int = _STRIDE, **options: int) -> None:
        options |= {"stride": stride, "shuffled": True, "warm_rounds": 2}
        for size in sizes:
            probe.record(name, size, "latency", bytes=size, **options)
        probe.record("cycle", 0, "cycle")

    facts = probe.recording.facts
    facts |= {"name": processor_name(), "stated_caches": _stated_caches(facts["cpu"])}
    room = psutil.virtual_memory().available // 4
    for largest in _LARGEST_BY_PASS:
        chase("size", geometric_sizes(4 * KIB, min(largest, room), _STRIDE))
        steps = pairwise(find_plateaus(latencies(probe.recording, "size")))
        found = [find_size(probe.recording, *step).value or 0 for step in steps]
        for edge in found:
            if 0 < edge < min(largest, room, 64 * MIB):
                near = np.linspace(0.95, 1.25, 12) * edge
                chase("size", whole_strides(near, 2 ** int(np.log2(edge / 24))))
        # Sizes that don't depend on the edge let each pass repeat the last one's.
        for stride in (16, 32, 64, 128, 256, 512):
            chase(f"line/{stride}", geometric_sizes(8 * KIB, MIB, stride), stride, scattered=True)
