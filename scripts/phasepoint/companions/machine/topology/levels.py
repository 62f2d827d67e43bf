"""The GPU's caches, and how a chain reaches each. Keys are mt4g's."""

from dataclasses import dataclass
from enum import IntEnum

KIB, MIB = 2**10, 2**20


class Route(IntEnum):
    """The kind of load; numbered as `Path` in native/companions/topology/kernels.cuh."""

    L1 = 0
    L2 = 1
    READ_ONLY = 2
    TEXTURE = 3
    CONSTANT = 4
    SHARED = 5


@dataclass(frozen=True)
class Cache:
    """A chain of `hit_bytes` at `hit_stride` fits in this cache, and in none before it."""

    key: str
    title: str
    route: Route
    hit_bytes: int
    hit_stride: int
    largest_bytes: int


L1 = Cache("l1", "L1", Route.L1, 4 * KIB, 32, 4 * MIB)
TEXTURE = Cache("texture", "Texture", Route.TEXTURE, 4 * KIB, 32, 4 * MIB)
READ_ONLY = Cache("readOnly", "Read-only", Route.READ_ONLY, 4 * KIB, 32, 4 * MIB)
CONSTANT_L1 = Cache("constant.l1", "Constant L1", Route.CONSTANT, 512, 16, 64 * KIB)
CONSTANT_L15 = Cache("constant.l1.5", "Constant L1.5", Route.CONSTANT, 16 * KIB, 64, 64 * KIB)
L2 = Cache("l2", "L2", Route.L2, 256 * KIB, 512, 1024 * MIB)
CACHES = (L1, TEXTURE, READ_ONLY, CONSTANT_L1, CONSTANT_L15, L2)

# Victim and rival. Constants can't be the rival: 64 KiB of them would not fill another cache.
RIVALRIES = (
    (L1, TEXTURE),
    (L1, READ_ONLY),
    (TEXTURE, READ_ONLY),
    (CONSTANT_L1, L1),
    (CONSTANT_L1, TEXTURE),
    (CONSTANT_L1, READ_ONLY),
)
