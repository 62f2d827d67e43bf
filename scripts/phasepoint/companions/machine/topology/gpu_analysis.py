"""From a GPU's recorded sweeps to its hierarchy. Needs no GPU."""

from collections.abc import Callable

import numpy as np

from phasepoint.companions.machine.hierarchy import Curve, Finding, Hierarchy, Level
from phasepoint.companions.machine.topology import edges
from phasepoint.companions.machine.topology.edges import Floats, Sweep
from phasepoint.companions.machine.topology.levels import CACHES, L2, RIVALRIES, Cache
from phasepoint.companions.machine.topology.recording import Answer, Recording

_MISSES = "share of loads that miss"
# A miss takes at least this much longer than nine hits in ten.
_MISS_FACTOR = 1.25
# No load that L2 serves takes this long, unless the kernel is set aside meanwhile.
_INTERRUPTED_CYCLES = 2000


def _loads(histogram: Answer) -> Floats:
    """Each load's cycles, from the probe's pairs of cycles and counts."""
    return np.repeat(np.array(histogram[::2], float), np.array(histogram[1::2], int))


def _slowest_hit(hits: Answer) -> float:
    return _MISS_FACTOR * float(np.quantile(_loads(hits), 0.9))


def _share_above(cycles: float) -> Callable[[Answer], float]:
    return lambda histogram: float(np.mean(_loads(histogram) > cycles))


def _hit_limit(recording: Recording, cache: Cache) -> float:
    return min(_slowest_hit(hits) for _, hits in recording.sweeps[f"{cache.key}/hit"])


def misses(recording: Recording, cache: Cache, name: str) -> Sweep:
    return Sweep.of(recording.sweeps[name], _share_above(_hit_limit(recording, cache)))


def l2_miss_cycles(recording: Recording) -> Sweep:
    """The time of the loads that miss this SM's segment: it rises when the others are full too."""
    limit = _hit_limit(recording, L2)
    missing = [p for p in recording.sweeps["l2/size"] if _share_above(limit)(p[1]) > 0.5]
    return Sweep.of(
        missing, lambda answer: float(np.mean(_loads(answer), where=_loads(answer) > limit))
    )


def beyond_segment(recording: Recording) -> Sweep | None:
    """`l2_miss_cycles` scaled from 0 to 1, if it has a step."""
    sweep = l2_miss_cycles(recording)
    if len(sweep.x) < 6:
        return None
    low, high = float(np.median(sweep.y[:3])), float(np.median(sweep.y[-3:]))
    return sweep.scaled(low, high) if high > 1.1 * low else None


def _often_interrupted(recording: Recording) -> bool:
    sweeps = (recording.sweeps.get(f"{cache.key}/size") for cache in CACHES if cache is not L2)
    return any(
        np.mean([_loads(histogram).max() > _INTERRUPTED_CYCLES for _, histogram in points]) > 0.1
        for points in sweeps
        if points
    )


class _Analysis:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.sweeps = recording, recording.sweeps
        self.curves: list[Curve] = []
        operations, cycles, nanoseconds = min(
            (a for _, a in self.sweeps["fma"]), key=lambda a: a[2]
        )
        self.cycle_nanoseconds = nanoseconds / cycles
        # A little is lost to the loop; an SM's cores come in a power of two.
        cores = 2 ** round(np.log2(operations / cycles))
        self.facts = recording.facts | {
            "measured_mhz": round(1000 / self.cycle_nanoseconds),
            "cores_per_sm": cores,
            "busy": abs(operations / cycles / cores - 1) > 0.12 or _often_interrupted(recording),
        }

    def capacity(self, sweep: Sweep) -> Finding:
        """Taking turns with another program empties the caches so evenly that it fakes an edge."""
        if self.facts["busy"]:
            return Finding(None, reason="another program was running on the GPU")
        return edges.find_capacity(sweep)

    def plot(self, level: Level, kind: str, labels: tuple[str, str], sweep: Sweep) -> None:
        found = level.findings.get(kind)
        marks = {"edge": float(found.value)} if found and found.value and not found.at_least else {}
        self.curves.append(Curve(level.key, kind, *labels, {"": sweep.points()}, marks))

    def new_level(self, key: str, title: str) -> Level:
        by_sm: dict[int, list[Answer]] = {}
        for sm, answer in self.sweeps[f"{key}/latency"]:
            by_sm.setdefault(sm, []).append(answer)
        samples = [cycles for repeats in by_sm.values() for cycles in min(repeats, key=sum)]
        return Level(key, title, latency=edges.summarise_latency(samples, self.cycle_nanoseconds))

    def cache(self, cache: Cache) -> Level:
        level = self.new_level(cache.key, cache.title)
        size = "segment_size" if cache is L2 else "size"
        sweep = misses(self.recording, cache, f"{cache.key}/size")
        level.findings[size] = self.capacity(sweep)
        self.plot(level, size, ("chain size", _MISSES), sweep)
        if cache is L2:
            self.add_segments(level)
        self.add_line_size(level, cache)
        self.add_fetch_size(level, cache)
        if cache is L2:
            self.add_sector_size(level)
        else:
            self.add_copies(level, cache)
        hits = _loads(self.recording.pooled(f"{cache.key}/hit"))
        cold = _loads(max(self.sweeps[f"{cache.key}/fetch"])[1])
        level.miss_penalty_cycles = round(float(cold.mean() - hits.mean()), 1)
        return level

    def add_sector_size(self, level: Level) -> None:
        sweep = misses(self.recording, L2, "l2/sector")
        level.findings["sector_size"] = edges.find_sector_size(sweep)
        self.plot(level, "sector_size", ("bytes written first", _MISSES), sweep)

    def add_fetch_size(self, level: Level, cache: Cache) -> None:
        sweep = misses(self.recording, cache, f"{level.key}/fetch")
        level.findings["fetch_size"] = edges.find_fetch_size(sweep)
        self.plot(level, "fetch_size", ("stride, on cold data", _MISSES), sweep)

    def add_line_size(self, level: Level, cache: Cache) -> None:
        capacities = {}
        for stride, name in self.recording.family(f"{cache.key}/line").items():
            if half := misses(self.recording, cache, name).crossing(0.5):
                capacities[stride] = half
        level.findings["line_size"] = edges.find_line_size(capacities)
        if capacities:
            sweep = Sweep(np.array([*capacities], float), np.array([*capacities.values()]))
            self.plot(level, "line_size", ("stride", "apparent capacity"), sweep)

    def add_copies(self, level: Level, cache: Cache) -> None:
        """Warp 0 warms a chain. The warps that then hit have the same cache."""
        sweep = misses(self.recording, cache, f"{cache.key}/copies")
        clarity = float(np.abs(2 * sweep.y - 1).min())
        if sweep.y[0] > 0.5 or clarity < edges.LEAST_CONFIDENCE:
            level.findings["copies"] = Finding(None, reason="warps neither clearly hit nor missed")
        else:
            level.findings["copies"] = Finding(round(1 / np.mean(sweep.y < 0.5)), round(clarity, 3))
        self.plot(level, "warps", ("warp that reads after warp 0", _MISSES), sweep)

    def add_segments(self, level: Level) -> None:
        segment, level.stated_bytes = level.findings["segment_size"], self.facts["l2_bytes"]
        whole = Finding(None, reason="no second step shows where the other segments fill up")
        if step := beyond_segment(self.recording):
            whole = self.capacity(step)
        elif segment.value and round(self.facts["l2_bytes"] / segment.value) == 1:
            whole = segment
        level.findings["size"] = whole
        level.findings["copies"] = Finding(None, reason="it needs the sizes of L2 and a segment")
        if whole.value and segment.value:
            ratio = whole.value / segment.value
            level.findings["copies"] = Finding(
                round(ratio), round(1 - abs(ratio - round(ratio)), 3)
            )
        if step:
            self.plot(
                level, "size", ("chain size", "cycles a miss"), l2_miss_cycles(self.recording)
            )

    def add_sharing(self, levels: dict[str, Level]) -> None:
        series: dict[str, list[tuple[float, float]]] = {}
        for victim, rival in RIVALRIES:
            if not (points := self.sweeps.get(f"{victim.key}/evicted_by_{rival.key}")):
                continue
            sweep = Sweep.of(points, _share_above(_slowest_hit(min(points)[1])))
            shared = True if sweep.y[-1] > 0.75 else False if sweep.y[-1] < 0.25 else None
            for one, other in ((victim, rival), (rival, victim)):
                if one.key in levels:
                    levels[one.key].shared_with[other.key] = shared
            series[f"{victim.title} after {rival.title}"] = sweep.points()
        if series:
            self.curves.append(Curve("", "sharing", "bytes read by the rival", _MISSES, series))

    def shared_memory(self) -> Level:
        level = self.new_level("shared", "Shared memory")
        fitting = [size for size, (fits,) in self.sweeps["shared/size"] if fits]
        level.findings["size"] = (
            Finding(max(fitting), 1.0) if fitting else Finding(None, reason="no launch succeeded")
        )
        level.stated_bytes = self.facts["shared_per_sm"]
        return level

    def main_memory(self) -> Level:
        level = self.new_level("main", "Main memory")
        level.stated_bytes = self.facts["memory_bytes"]
        level.findings["size"] = Finding(None, reason="other programs hold some of the memory")
        if "main/size" in self.sweeps:
            level.findings["size"] = Finding(int(self.recording.pooled("main/size")[0]), 1.0)
        return level

    def add_bandwidth(self, levels: dict[str, Level]) -> None:
        series = {}
        segment = levels["l2"].value("segment_size") if "l2" in levels else None
        for direction in ("read", "write"):
            sweep = Sweep.of(self.sweeps[f"stream/{direction}"], lambda a: float(np.median(a)))
            series[direction] = sweep.scaled(0, 2**30 / 1e9).points()
            if "main" in levels:
                levels["main"].bytes_per_second[direction] = round(sweep.y[-1] * 1e9)
            # Much smaller buffers are also served from caches in front of L2.
            if segment and len(inside := sweep.y[(segment / 4 < sweep.x) & (sweep.x < segment)]):
                levels["l2"].bytes_per_second[direction] = round(np.median(inside) * 1e9)
        self.curves.append(Curve("", "bandwidth", "buffer size", "GiB/s", series))


def analyse_gpu(recording: Recording) -> Hierarchy:
    analysis, sweeps = _Analysis(recording), recording.sweeps
    levels = {c.key: analysis.cache(c) for c in CACHES if f"{c.key}/size" in sweeps}
    if "shared/size" in sweeps:
        levels["shared"] = analysis.shared_memory()
    if "main/latency" in sweeps:
        levels["main"] = analysis.main_memory()
    analysis.add_sharing(levels)
    if "stream/read" in sweeps and not analysis.facts["busy"]:
        analysis.add_bandwidth(levels)
    return Hierarchy("gpu", analysis.facts, list(levels.values()), analysis.curves)
