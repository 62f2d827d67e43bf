"""Which chains to time on a GPU: bracket each edge, then close in on it."""

from collections.abc import Callable, Collection, Iterable
from itertools import product

import numpy as np

from phasepoint.companions.machine.topology import edges
from phasepoint.companions.machine.topology.edges import Sweep, geometric_sizes, whole_strides
from phasepoint.companions.machine.topology.gpu_analysis import beyond_segment, misses
from phasepoint.companions.machine.topology.levels import (
    CACHES,
    KIB,
    L2,
    MIB,
    RIVALRIES,
    Cache,
    Route,
)
from phasepoint.companions.machine.topology.recording import Probe

_FETCH_STRIDES = (*range(4, 128, 4), *range(128, 513, 16))
_LONGEST_LINE_STRIDE = 512
_L2_PLACES, _LATENCY_SMS = 4, 32
_RETRIES = 2
_ALL_MISS = 0.9


class _Sweeper:
    def __init__(self, probe: Probe, shuffled: bool) -> None:
        self.probe, self.recording, self.shuffled = probe, probe.recording, shuffled
        self.facts = probe.recording.facts

    def hits(self, cache: Cache, name: str, x: int, **options: int) -> None:
        chain = {"bytes": cache.hit_bytes, "stride": cache.hit_stride, "shuffled": self.shuffled}
        self.probe.record(name, x, "chase", path=cache.route, warm_rounds=2, **chain, **options)

    def cold(self, cache: Cache) -> None:
        for stride in _FETCH_STRIDES * 2:
            chain = {"bytes": min(512, cache.largest_bytes // stride) * stride, "stride": stride}
            name = f"{cache.key}/fetch"
            self.probe.record(name, stride, "chase", path=cache.route, flush=cache is L2, **chain)

    def warm(self, cache: Cache, name: str, sizes: Iterable[int], stride: int, **more: int) -> None:
        options = {"warm_rounds": 2, "in_company": cache is L2, "shuffled": self.shuffled} | more
        room = min(cache.largest_bytes, self.facts["room_bytes"])
        # From some SMs and pages, part of L2 overflows early. The best of a few places counts.
        for size, place in product(sizes, range(_L2_PLACES if name == "l2/size" else 1)):
            where = {"sm": place, "start": place * room // 8}
            if where["start"] + size <= room:
                chain = {"path": cache.route, "bytes": size, "stride": stride}
                self.probe.record(name, size, "chase", **chain, **where, **options)

    def latency(self, key: str, route: Route, **chain: int) -> None:
        """From several SMs, whose distances to L2 and to main memory differ."""
        options = {"path": route, "shuffled": self.shuffled} | chain
        for sm in range(
            min(_LATENCY_SMS if route is Route.L2 else 1, self.facts["multiprocessors"])
        ):
            for _ in range(2):
                self.probe.record(f"{key}/latency", sm, "latency", sm=sm, **options)

    def sector(self) -> None:
        lines = {"path": Route.L2, "bytes": 128 * KIB, "stride": 512, "flush": True}
        for written in [*range(4, 129, 4)] * 2:
            self.probe.record("l2/sector", written, "chase", written=written, **lines)

    def climb(self, cache: Cache, name: str, low: float, stride: int, **more: int) -> Sweep:
        """Grow the chain until three sizes running miss throughout."""
        for size in geometric_sizes(low, cache.largest_bytes, stride):
            self.warm(cache, name, [size], stride, **more)
            latest = misses(self.recording, cache, name)
            if len(latest.y) > 3 and latest.y[-3:].min() > _ALL_MISS:
                break
        return latest

    def close_in(self, cache: Cache, stride: int, current: Callable[[], Sweep | None]) -> None:
        name = f"{cache.key}/size"
        if not (sweep := current()) or not (half := sweep.crossing(0.5)):
            return
        self.warm(cache, name, whole_strides(np.linspace(0.7, 1.1, 41) * half, stride), stride)
        for _ in range(_RETRIES):
            if sweep := current():
                self.warm(cache, name, sweep.x[sweep.disturbed()].astype(int).tolist(), stride)
        if (sweep := current()) and (edge := edges.find_capacity(sweep).value):
            step = max(stride, 2 ** int(np.log2(edge / 500)))
            near = whole_strides(edge + step * np.arange(-12, 17), step)
            self.warm(cache, name, [size for size in near if size >= cache.hit_bytes] * 2, stride)

    def size(self, cache: Cache, stride: int) -> int | None:
        name = f"{cache.key}/size"
        coarse = self.climb(cache, name, cache.hit_bytes, stride)
        self.close_in(cache, stride, lambda: misses(self.recording, cache, name))
        found = edges.find_capacity(misses(self.recording, cache, name))
        if found.value is None or found.at_least:
            return None
        if cache is L2:
            further = geometric_sizes(
                1.2 * found.value, max(coarse.x[-1], 6 * found.value), stride, 8
            )
            self.warm(cache, name, further, stride)
            self.close_in(cache, stride, lambda: beyond_segment(self.recording))
        return found.value

    def cache(self, cache: Cache) -> None:
        key = cache.key
        for repeat in range(3):
            self.hits(cache, f"{key}/hit", repeat)
        self.latency(
            key, cache.route, bytes=cache.hit_bytes, stride=cache.hit_stride, warm_rounds=2
        )
        self.cold(cache)
        fetch = edges.find_fetch_size(misses(self.recording, cache, f"{key}/fetch")).value or 32
        if cache is L2:
            self.sector()
        else:
            for warp in range(self.facts["probe_warps"]):
                self.hits(cache, f"{key}/copies", warp, warp=warp)
        if (size := self.size(cache, fetch)) is None:
            return
        for stride in geometric_sizes(fetch, _LONGEST_LINE_STRIDE, 8, per_doubling=1):
            name = f"{key}/line/{stride}"
            self.climb(cache, name, size / 2, stride, scattered=True, shuffled=False)

    def sharing(self, wanted: Collection[str]) -> None:
        for victim, rival in RIVALRIES:
            if victim.key in wanted or rival.key in wanted:
                for size in (0, *geometric_sizes(32 * KIB, MIB, 32, per_doubling=1)):
                    name = f"{victim.key}/evicted_by_{rival.key}"
                    options = {"rival_path": rival.route, "rival_bytes": size, "rival_stride": 32}
                    self.hits(victim, name, size, **options)

    def shared_memory(self) -> None:
        self.latency("shared", Route.SHARED, bytes=KIB, stride=4, warm_rounds=1)
        fits = 0
        for bit in range(22, 1, -1):
            size = fits + 2**bit
            fits = (
                size
                if self.probe.record("shared/size", size, "fit_shared", bytes=size)[0]
                else fits
            )

    def bandwidth(self) -> None:
        for direction, writes in (("read", False), ("write", True)):
            for size in geometric_sizes(MIB, 2 * self.facts["room_bytes"], 32 * KIB, 2):
                self.probe.record(f"stream/{direction}", size, "stream", bytes=size, writes=writes)

    def main_memory(self) -> None:
        room = self.facts["room_bytes"]
        self.latency("main", Route.L2, bytes=room, stride=room // 512, scattered=True, flush=True)
        # Taking all the memory could starve another program. It comes last because the driver
        # then clears that memory through L2, which would spoil other sweeps.
        if self.facts["memory_bytes"] - self.facts["free_bytes"] < 768 * MIB:
            self.probe.record("main/size", 0, "fill_memory")


def sweep_gpu(probe: Probe, wanted: Collection[str], shuffled: bool) -> None:
    """Record the levels whose keys are `wanted`."""
    sweeper = _Sweeper(probe, shuffled)
    # This also brings an idle GPU up to speed.
    for repeat in range(20):
        probe.record("fma", repeat, "fma")
    for cache in CACHES:
        if cache.key in wanted:
            sweeper.cache(cache)
    sweeper.sharing(wanted)
    if "shared" in wanted:
        sweeper.shared_memory()
    if "l2" in wanted or "main" in wanted:
        sweeper.bandwidth()
    if "main" in wanted:
        sweeper.main_memory()
