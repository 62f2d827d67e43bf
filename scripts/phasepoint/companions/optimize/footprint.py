"""How many cache lines one pass of a loop touches, found by evaluating its addresses."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from phasepoint.companions.optimize.affine import Role, Symbol
from phasepoint.companions.optimize.kernel import Access, Kernel
from phasepoint.companions.optimize.launches import Shape
from phasepoint.companions.optimize.tree import Node, RefusalError

WARP = 32
# Stands for any run-time size. A stride that is unknown is taken to be longer than a line.
_LARGE = 4096


@dataclass(frozen=True)
class Occupancy:
    """What shares one SM's L1."""

    block: Shape
    blocks: int
    cache_bytes: int
    line_bytes: int

    @property
    def threads(self) -> int:
        return self.block[0] * self.block[1] * self.block[2]

    @property
    def warps(self) -> int:
        return -(-self.threads // WARP)

    @property
    def capacity(self) -> int:
        return self.cache_bytes // self.line_bytes

    def addresses(self, access: Access, iteration: str = "", passes: int = 0) -> Any:
        """Of each thread of the first block."""
        x, y, _ = self.block
        rank = np.arange(self.threads)
        known: dict[str, Any] = {
            "threadIdx.x": rank % x,
            "threadIdx.y": rank // x % y,
            "threadIdx.z": rank // x // y,
            **{f"blockDim.{axis}": size for axis, size in zip("xyz", self.block, strict=True)},
            **{f"blockIdx.{axis}": 0 for axis in "xyz"},
            iteration: passes,
        }

        def value_of(symbol: Symbol) -> Any:
            # What is unknown may differ in every thread, as a row's start in a sparse matrix does.
            unknown = {Role.ITERATION: 0, Role.UNKNOWN: rank * _LARGE}.get(symbol.role, _LARGE)
            return np.int64(known.get(symbol.name, unknown))

        return np.broadcast_to(access.offset.evaluate(value_of), rank.shape)


class Footprint:
    def __init__(self, kernel: Kernel, loop: Node, occupancy: Occupancy) -> None:
        self.occupancy, self.iteration = occupancy, kernel.require_counter(loop).iteration
        self.accesses = kernel.accesses_of(loop)
        if not any(self.iteration in a.offset.names(Role.ITERATION) for a in self.accesses):
            raise RefusalError("its counter is in no index of a pointer parameter")

    def _addresses(self, access: Access, passes: int = 0) -> Any:
        return self.occupancy.addresses(access, self.iteration, passes)

    def lines_per_block(self, turns: int = 1) -> int:
        """While only every `turns`-th warp runs."""
        running = np.arange(self.occupancy.threads) // WARP % turns == 0
        lines = defaultdict(set)
        for access in self.accesses:
            # Mid-line, so that x[j - 1] and x[j + 1] share the line of x[j].
            addresses = self._addresses(access, passes=4)[running]
            lines[access.array].update((addresses // self.occupancy.line_bytes).tolist())
        return sum(map(len, lines.values()))

    def require_contention(self) -> None:
        occupancy = self.occupancy
        lines = self.lines_per_block() * occupancy.blocks
        if lines <= occupancy.capacity:
            raise RefusalError(f"it touches {lines:,} lines, and L1 holds {occupancy.capacity:,}")
        for access in self.accesses:
            first, second = self._addresses(access), self._addresses(access, passes=1)
            if np.ptp(first) and 0 < np.abs(second - first).max() < occupancy.line_bytes:
                return
        raise RefusalError("no thread comes back to a line in the next pass, so L1 cannot help")
