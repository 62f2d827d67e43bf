"""The GPU that rewrites are sized for: flags first, then a measured topology, then the paper's."""

from dataclasses import dataclass
from pathlib import Path

from phasepoint.companions.machine.hierarchy import read_hierarchy
from phasepoint.companions.optimize.footprint import WARP, Occupancy
from phasepoint.companions.optimize.launches import Shape
from phasepoint.support.errors import InputError

_USUAL_WARPS = 8


@dataclass(frozen=True)
class Hardware:
    """The defaults are CO-Optimizer's."""

    cache_bytes: int = 32 * 1024
    line_bytes: int = 128
    blocks_per_sm: int = 4
    threads_per_sm: int | None = None
    warps_per_block: int | None = None
    """Overrides what the launches show."""
    origin: str = "assumed; measure it with `phasepoint topology`, or give --csize"

    def occupancy(self, launched: Shape | None, uses_y: bool) -> Occupancy:
        threads = WARP * (self.warps_per_block or _USUAL_WARPS)
        block = (WARP, threads // WARP, 1) if uses_y else (threads, 1, 1)
        if launched and not self.warps_per_block:
            block = launched
        blocks = self.blocks_per_sm
        if self.threads_per_sm:
            warps = -(-block[0] * block[1] * block[2] // WARP)
            blocks = max(1, min(blocks, self.threads_per_sm // WARP // warps))
        return Occupancy(block, blocks, self.cache_bytes, self.line_bytes)


def read_topology(path: Path) -> Hardware:
    hierarchy = read_hierarchy(path)
    l1 = next((level for level in hierarchy.levels if level.key == "l1"), None)
    if hierarchy.device != "gpu" or not l1 or not (size := l1.value("size")):
        raise InputError(
            f"{path}: has no measured size of a GPU's L1. Give the gpu-topology.json of "
            "`phasepoint topology`, or use --csize and --nblks."
        )
    blocks, threads = hierarchy.facts["blocks_per_sm"], hierarchy.facts["threads_per_sm"]
    line_bytes = l1.value("line_size") or Hardware.line_bytes
    return Hardware(
        size, line_bytes, blocks, threads, origin=f"measured on {hierarchy.facts['name']}"
    )
