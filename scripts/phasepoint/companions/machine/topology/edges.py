"""Find where a sweep changes, say how sure that is, and refuse where it does not change."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.stats import ks_2samp

from phasepoint.companions.machine.hierarchy import Finding, Latency
from phasepoint.companions.machine.topology.recording import Answer

Floats = NDArray[np.float64]

# Below this, a finding is reported as not found.
LEAST_CONFIDENCE = 0.5
# As shares of a sweep's full height.
_DISTURBANCE = 0.15
_FOOT = 0.4
# Larger than the sampling noise of one point, smaller than any real step.
_TIE = 0.005


@dataclass(frozen=True)
class Sweep:
    """Sorted by x, one y to each."""

    x: Floats
    y: Floats

    @classmethod
    def of(cls, points: Iterable[tuple[int, Answer]], value: Callable[[Answer], float]) -> "Sweep":
        """A disturbance only ever adds time, so the lowest of a point's repeats counts."""
        lowest: dict[int, float] = {}
        for x, answer in points:
            lowest[x] = min(value(answer), lowest.get(x, np.inf))
        xs = sorted(lowest)
        return cls(np.array(xs, float), np.array([lowest[x] for x in xs], float))

    def where(self, keep: NDArray[np.bool_]) -> "Sweep":
        return Sweep(self.x[keep], self.y[keep])

    def scaled(self, low: float, high: float) -> "Sweep":
        return Sweep(self.x, (self.y - low) / (high - low))

    def points(self) -> list[tuple[float, float]]:
        return list(zip(self.x.tolist(), self.y.round(4).tolist(), strict=True))

    def rising(self) -> Floats:
        """The nearest curve that never falls: a cache is no faster for holding more."""
        return np.asarray(isotonic_regression(self.y).x, float)

    def disturbed(self) -> NDArray[np.bool_]:
        """The points that lie well above most of the next few. y must run from 0 to 1."""
        following = [np.median(self.y[i + 1 : i + 4]) for i in range(len(self.y) - 1)]
        return np.asarray(self.y > np.array([*following, np.inf]) + _DISTURBANCE)

    def crossing(self, height: float) -> float | None:
        """The x at which the curve passes `height`, interpolated."""
        level = self.rising()
        after = int(np.searchsorted(level, height))
        if after in (0, len(level)):
            return None
        return float(np.interp(height, level[after - 1 : after + 1], self.x[after - 1 : after + 1]))


def _found(value: float, confidence: float, doubt: str) -> Finding:
    if confidence < LEAST_CONFIDENCE:
        return Finding(None, round(max(confidence, 0), 3), reason=doubt)
    return Finding(round(value), round(confidence, 3))


def judge_edge(sweep: Sweep, edge: float, weight: float = 1.0) -> Finding:
    """Confidence: 1 − p of a Kolmogorov–Smirnov test across the edge, times the curve's order."""
    before, after = sweep.y[sweep.x <= edge], sweep.y[sweep.x > edge]
    if min(len(before), len(after)) < 3:
        return Finding(None, reason="the change lies at the end of the sweep")
    # Sweeps are dense near an edge; rounding keeps noise there from counting as a difference.
    p_value = ks_2samp(np.round(before / _TIE), np.round(after / _TIE), method="asymp").pvalue
    unexplained = np.sum((sweep.y - sweep.rising()) ** 2) / np.sum((sweep.y - sweep.y.mean()) ** 2)
    confidence = (1 - p_value) * (1 - unexplained) * max(1 - 2 * sweep.disturbed().mean(), 0)
    return _found(
        edge, weight * float(confidence), "the sweep was disturbed; measure on an idle machine"
    )


def find_capacity(sweep: Sweep) -> Finding:
    """The largest size before the share of misses starts to climb: the bend of a flat line."""
    calm = sweep.where(~sweep.disturbed())
    level = calm.rising()
    if sweep.y.max() < _DISTURBANCE:
        return Finding(int(sweep.x[-1]), 1 - round(float(sweep.y.max()), 3), at_least=True)
    if level[0] > _DISTURBANCE or level[-1] < _FOOT:
        return Finding(None, reason="the sweep shows no clear step from hits to misses")
    top = int(np.searchsorted(level, _FOOT))
    x, y = calm.x[: top + 1], calm.y[: top + 1]

    def misfit(bend: float) -> float:
        shape = np.column_stack([np.ones_like(x), np.maximum(x / bend - 1, 0)])
        return float(np.sum((shape @ np.linalg.lstsq(shape, y)[0] - y) ** 2))

    return judge_edge(sweep, min(x[:-1], key=misfit))


def find_fetch_size(sweep: Sweep) -> Finding:
    """Cold loads miss once per fetch, so their share of misses is min(1, stride / fetch size)."""
    misfits = [np.mean((np.minimum(sweep.x / size, 1) - sweep.y) ** 2) for size in sweep.x]
    size = sweep.x[np.argmin(misfits)]
    if size in (sweep.x[0], sweep.x[-1]):
        return Finding(None, reason="the share of cold misses does not level off inside the sweep")
    near = sweep.where(sweep.x <= 2 * size)
    misfit = np.mean((np.minimum(near.x / size, 1) - near.y) ** 2)
    confidence = 1 - misfit / max(float(near.y.var()), 1e-9)
    return _found(size, float(confidence), "cold misses do not grow with the stride as they should")


def find_sector_size(sweep: Sweep) -> Finding:
    """The fewest bytes of a line that, once written, can be read back without a miss."""
    hitting = sweep.y < 0.5
    if hitting[0] or not hitting[-1]:
        return Finding(None, reason="the length of a write does not decide whether a load hits")
    size = sweep.x[np.flatnonzero(~hitting)[-1] + 1]
    confidence = sweep.y[sweep.x < size].mean() - sweep.y[sweep.x >= size].mean()
    return _found(size, float(confidence), "loads after writes neither clearly hit nor missed")


def find_line_size(capacities: Mapping[int, float]) -> Finding:
    """The longest stride that still fills every line. Past it, apparent capacity doubles."""
    strides = sorted(capacities)
    if len(strides) < 2:
        return Finding(None, reason="too few strides overflowed the cache")
    doublings = np.log2([capacities[stride] / min(capacities.values()) for stride in strides])
    last = int(np.flatnonzero(doublings < 0.5)[-1])
    if last == len(strides) - 1 or strides[last + 1] != 2 * strides[last]:
        return Finding(None, reason="apparent capacity did not grow with the stride")
    # 1 for an exact doubling, and the least that counts for a growth by √2.
    confidence = min(float(doublings[last + 1] - doublings[last]), 1.0)
    return _found(strides[last], confidence, "apparent capacity grew too gradually")


def summarise_latency(cycles: Answer, cycle_nanoseconds: float) -> Latency:
    mean, (p50, p95) = float(np.mean(cycles)), np.percentile(cycles, [50, 95]).round(2).tolist()
    stdev, nanoseconds = round(float(np.std(cycles)), 2), round(mean * cycle_nanoseconds, 2)
    return Latency(round(mean, 2), p50, p95, stdev, len(cycles), nanoseconds)


def geometric_sizes(low: float, high: float, stride: int, per_doubling: int = 4) -> list[int]:
    steps = np.arange(int(np.log2(high / low) * per_doubling + 1e-9) + 1)
    return whole_strides(low * 2 ** (steps / per_doubling), stride)


def whole_strides(sizes: Iterable[float], stride: int) -> list[int]:
    return sorted({int(size) // stride * stride for size in sizes} - {0})
