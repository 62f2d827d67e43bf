"""From the CPU's recorded sweeps to its hierarchy: each plateau of latency is a level."""

from dataclasses import dataclass

import numpy as np

from phasepoint.companions.machine.hierarchy import Curve, Finding, Hierarchy, Level
from phasepoint.companions.machine.topology import edges
from phasepoint.companions.machine.topology.edges import Sweep
from phasepoint.companions.machine.topology.recording import Recording

# A plateau spans a doubling of the chain, over which latency grows by less than this.
_FLAT = 1.3
# Smaller steps between plateaus come from the TLB, not from a cache.
_STEP = 1.8


@dataclass(frozen=True)
class Plateau:
    first_bytes: float
    last_bytes: float
    nanoseconds: float


def latencies(recording: Recording, name: str) -> Sweep:
    return Sweep.of(recording.sweeps[name], min)


def find_plateaus(sweep: Sweep) -> list[Plateau]:
    # Taking the lowest from each size onwards removes disturbed points, which are all too high.
    level = np.minimum.accumulate(sweep.y[::-1])[::-1]
    plateaus: list[Plateau] = []
    for size, start in zip(sweep.x, level, strict=True):
        span = (size <= sweep.x) & (sweep.x <= 2.02 * size)
        if 2 * size > 1.02 * sweep.x[-1] or level[span][-1] > _FLAT * start:
            continue
        end, height = sweep.x[span][-1], float(np.median(level[span]))
        if plateaus and height < _STEP * plateaus[-1].nanoseconds:
            plateaus[-1] = Plateau(plateaus[-1].first_bytes, end, plateaus[-1].nanoseconds)
        else:
            plateaus.append(Plateau(size, end, height))
    return plateaus


def overflow_nanoseconds(cache: Plateau, following: Plateau) -> float:
    """Half-way up the step, but no more than double: a level between may lack a plateau."""
    return min((cache.nanoseconds + following.nanoseconds) / 2, 2 * cache.nanoseconds)


def find_size(recording: Recording, cache: Plateau, following: Plateau) -> Finding:
    """The foot of a sharp step. Small pages blur a step to both sides; then its middle counts."""
    sweep, overflow = latencies(recording, "size"), overflow_nanoseconds(cache, following)
    step = sweep.where((cache.first_bytes <= sweep.x) & (sweep.x <= following.last_bytes))
    middle, foot = (step.x[step.y < y][-1] for y in (overflow, 1.15 * cache.nanoseconds))
    edge = foot if foot > 0.85 * middle else middle
    capped = Sweep(step.x, np.minimum(step.y, following.nanoseconds))
    # Another thread or guest that comes and goes takes a share of the cache meanwhile.
    fitted = [min(y) < overflow for x, y in recording.sweeps["size"] if 0.7 * edge < x <= edge]
    steadiness = (1 + float(np.mean(fitted))) / 2
    return edges.judge_edge(
        capped.scaled(cache.nanoseconds, following.nanoseconds), edge, steadiness
    )


def _line_curve(recording: Recording, level: Level, threshold: float) -> Curve:
    capacities = {}
    for stride, name in recording.family("line").items():
        if capacity := latencies(recording, name).crossing(threshold):
            capacities[stride] = capacity
    line = level.findings["line_size"] = edges.find_line_size(capacities)
    points = [(float(stride), capacity) for stride, capacity in capacities.items()]
    marks = {"edge": float(line.value)} if line.value else {}
    return Curve(level.key, "line_size", "stride", "apparent capacity", {"": points}, marks)


def analyse_cpu(recording: Recording) -> Hierarchy:
    sweep, cycle = latencies(recording, "size"), min(recording.pooled("cycle"))
    plateaus, stated = find_plateaus(sweep), recording.facts["stated_caches"]

    def level_at(plateau: Plateau, key: str, title: str) -> Level:
        on_it = (plateau.first_bytes <= sweep.x) & (sweep.x <= plateau.last_bytes)
        cycles = (sweep.y[on_it & (sweep.y <= _FLAT * plateau.nanoseconds)] / cycle).tolist()
        return Level(key, title, latency=edges.summarise_latency(cycles, cycle))

    levels, curves = [], []
    for number in range(1, max(len(plateaus) - 1, len(stated)) + 1):
        level = Level(f"l{number}", f"L{number}")
        level.findings["size"] = Finding(
            None, reason="latency has no plateau for it; other programs or guests may share it"
        )
        if number < len(plateaus):
            cache, following = plateaus[number - 1 : number + 1]
            level = level_at(cache, level.key, level.title)
            level.findings["size"] = find_size(recording, cache, following)
            if number == 1:
                curves.append(_line_curve(recording, level, overflow_nanoseconds(cache, following)))
        level.stated_bytes = stated.get(str(number))
        levels.append(level)
    marks = {level.title: float(size) for level in levels if (size := level.value("size"))}
    curves.insert(0, Curve("", "size", "chain size", "ns a load", {"": sweep.points()}, marks))
    if len(plateaus) > 1:
        levels.append(level_at(plateaus[-1], "main", "Main memory"))
    return Hierarchy("cpu", recording.facts | {"measured_mhz": round(1000 / cycle)}, levels, curves)
