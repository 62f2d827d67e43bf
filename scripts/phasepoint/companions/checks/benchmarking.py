"""Time several commands in turn, and say whether one is faster beyond the noise."""

import math
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from phasepoint.companions.checks.execution import Finished
from phasepoint.companions.checks.status import CheckError, Result, Status
from phasepoint.support.errors import InputError

UNITS_MS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
RUNS_FOR_P95 = 20
SIGNIFICANCE = 0.01
RUNS_FOR_SIGNIFICANCE = 5
"""With fewer, even two sets of times that do not overlap are not significant."""


class Clock(Protocol):
    def read_ms(self, finished: Finished) -> float:
        """The time that a run spent in its kernels."""


@dataclass(frozen=True)
class ReportedTime:
    """Where a program prints its kernels' time: the first group. Several matches add up."""

    pattern: str
    unit: str = "ms"

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern).groups
        except re.error as error:
            raise InputError(f"`{self.pattern}` is not a regular expression: {error}.") from error
        if not groups:
            raise InputError(f"`{self.pattern}` has no group. Put the time's digits in brackets.")

    def read_ms(self, finished: Finished) -> float:
        said = f"{finished.stdout}\n{finished.stderr}"
        found = [match[1] for match in re.finditer(self.pattern, said, re.MULTILINE)]
        if not found:
            raise CheckError(Status.ERROR, f"printed nothing that matches `{self.pattern}`")
        try:
            total = math.fsum(map(float, found))
        except (TypeError, ValueError):
            total = math.nan
        if not 0 < total < math.inf:
            raise CheckError(Status.ERROR, f"printed {found[0]!r} as its time, not a number over 0")
        return total * UNITS_MS[self.unit]


@dataclass
class Timings:
    """One variant's runs, or why they stopped."""

    process_ms: list[float] = field(default_factory=list)
    kernel_ms: list[float] = field(default_factory=list)
    problem: CheckError | None = None

    @property
    def judged_ms(self) -> list[float]:
        return self.kernel_ms or self.process_ms


def schedule(names: Sequence[str], rounds: int) -> Iterator[tuple[int, str]]:
    """Each round runs every variant, starting one later, so that drift falls on all alike."""
    for round_number in range(rounds):
        for place in range(len(names)):
            yield round_number, names[(round_number + place) % len(names)]


def interleave(
    variants: Mapping[str, Callable[[], Finished]],
    runs: int,
    warmup: int,
    reported: Clock | None,
) -> dict[str, Timings]:
    """A variant that goes wrong drops out; the others go on."""
    timings = {name: Timings() for name in variants}
    for round_number, name in schedule(list(variants), warmup + runs):
        timing = timings[name]
        if timing.problem:
            continue
        try:
            finished = variants[name]()
            kernel_ms = [reported.read_ms(finished)] if reported else []
        except CheckError as problem:
            timing.problem = problem
            continue
        if round_number >= warmup:
            timing.process_ms.append(finished.wall_ms)
            timing.kernel_ms += kernel_ms
    return timings


def describe_samples(samples: Sequence[float]) -> dict[str, Any]:
    return {
        "min": min(samples),
        "median": statistics.median(samples),
        "p95": float(np.percentile(samples, 95)) if len(samples) >= RUNS_FOR_P95 else None,
        "max": max(samples),
        "mean": statistics.fmean(samples),
        "stdev": statistics.stdev(samples) if len(samples) > 1 else None,
        "samples": list(samples),
    }


def timing_result(subject: str, timing: Timings) -> Result:
    if timing.problem:
        return timing.problem.result(subject)
    process = describe_samples(timing.process_ms)
    kernel = describe_samples(timing.kernel_ms) if timing.kernel_ms else None
    runs = len(timing.process_ms)
    summary = f"process {process['median']:.4g} ms (median of {runs})"
    limitations = []
    if kernel:
        summary = f"kernel {kernel['median']:.4g} ms, {summary}"
    else:
        limitations.append("Only process time was taken, which includes the runtime's start-up.")
    if runs < RUNS_FOR_P95:
        limitations.append(f"There is no p95, which needs {RUNS_FOR_P95} runs.")
    return Result(Status.OK, summary, {"process_ms": process, "kernel_ms": kernel}, limitations)


@dataclass(frozen=True)
class Speedup:
    ratio: float
    """The median before, over the median after."""
    p_value: float
    """Of a one-sided Mann–Whitney test that the times after are shorter."""

    def beyond_noise(self, least_ratio: float = 1.0) -> bool:
        return self.p_value < SIGNIFICANCE and self.ratio > least_ratio


def speedup(before: Sequence[float], after: Sequence[float]) -> Speedup:
    from scipy.stats import mannwhitneyu

    p_value = float(mannwhitneyu(after, before, alternative="less").pvalue)
    ratio = statistics.median(before) / statistics.median(after)
    return Speedup(ratio, 1.0 if math.isnan(p_value) else p_value)
