"""Whether a metric's error means anything, and if not, why it gets no score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from phasepoint.report.names import describe_machine
from phasepoint.report.results import Results
from phasepoint.support.pages import duration

UNSAMPLED_SHARE = 0.9
SWAMPING_STALL_PERCENT = 33
SWAMPING_NOISE_PERCENT = 5
PLAINLY_BAD_PERCENT = 10
SWAMPING_TIMER_FACTOR = 1.25
# A stamp reads two clocks and writes a record, which takes some 50 ns.
SHORTEST_MEAN_SLICE_NS = 250

MORE_MARKERS = (
    "Add phasepoint_mark calls to the program's main loop, or profile with --interval N, "
    "to get more and shorter slices."
)


@dataclass(frozen=True)
class Verdict:
    kind: Literal["scored", "unsampled", "noisy", "timer", "unfit_runs"]
    reason: str | None = None


def steady(score: Mapping[str, Any]) -> dict[str, Any]:
    """A score's figures without the stalls, if it tells them apart."""
    return {**score, **score.get("without_stalls", {})}


def unsampled(share: float, measure: str) -> Verdict | None:
    """`share` is the part of the window's `measure` that the regions themselves hold."""
    if share < UNSAMPLED_SHARE:
        return None
    return Verdict(
        "unsampled",
        f"No sampling took place: the regions hold {share:.0%} of the {measure} that they should "
        f"stand for, so there is no score. {MORE_MARKERS}",
    )


def _unfit_runs(results: Results, score: Mapping[str, Any]) -> Verdict | None:
    machines = sorted({describe_machine(run.hardware) for run in results.timings})
    if len(machines) > 1:
        return Verdict(
            "unfit_runs",
            "The timing runs were made on different hardware, so there is no score. Their mean "
            f"describes neither {' nor '.join(machines)}. Delete the timing folder and run again "
            "on one kind of node.",
        )
    if score.get("includes_pilot"):
        return Verdict(
            "unfit_runs",
            "A scoring run is the pilot that chose the regions, so there is no score. "
            "Score them on runs that selection has not seen.",
        )
    return None


def _is_bad_in_every_run(score: Mapping[str, Any], percent: float) -> bool:
    return all(100 * abs(run["estimate"] / run["measured"] - 1) > percent for run in score["runs"])


def _noisy(score: Mapping[str, Any]) -> Verdict | None:
    if (noise := score.get("noise_percent")) is None:
        return None
    error, stalls = score["sampling_error_percent"], score["stall_percent"] or 0
    # Noise is no excuse for an error that stands well clear of it. But where most slices seem to
    # stall, what is left is no run's time, and its error is no evidence.
    limit = max(PLAINLY_BAD_PERCENT, 2 * noise)
    if error > limit and (stalls <= SWAMPING_STALL_PERCENT or _is_bad_in_every_run(score, limit)):
        return None
    if stalls > SWAMPING_STALL_PERCENT:
        cause = f"Stalls took {stalls:.0f}% of the time measured."
    elif noise > max(SWAMPING_NOISE_PERCENT, error / 2):
        cause = f"The runs disagree enough to move the error by ±{noise:.0f}%."
    else:
        return None
    return Verdict(
        "noisy",
        f"Noise swamps the sampling error, so there is no score. {cause} "
        "Delete the timing folder and run again on an idle machine, or raise --runs or --regions.",
    )


def _fast(bare: Sequence[float]) -> float:
    """One of three or more may have met a noisy machine's only quiet moment."""
    return sorted(bare)[len(bare) > 2]


def _timer_evidence(results: Results, score: Mapping[str, Any]) -> Iterator[str]:
    each = steady(score)["measured"] / len(results.window)
    if each < SHORTEST_MEAN_SLICE_NS:
        yield f"A slice lasts {duration(each)} on average, little more than it takes to stamp one."
    bare = [run.baseline for run in results.timings if run.baseline]
    if len(bare) < 2:
        return  # one pair cannot tell overhead from a stall
    # Stalls only add time, so compare the fastest of each kind. The window alone stands against
    # a whole bare run, because attaching the timer also lengthens start-up, which is not scored.
    factor = min(run["measured"] for run in score["runs"]) / _fast([run.wall_ns for run in bare])
    timed_own = [run.duration.reported for run in results.timings if run.duration.reported]
    bare_own = [run.reported for run in bare if run.reported]
    if timed_own and bare_own:
        factor = max(factor, min(timed_own) / _fast(bare_own))
    if factor > SWAMPING_TIMER_FACTOR:
        yield f"The fastest timed run took at least {factor:.1f}× as long as a bare one."


def _timer(results: Results, score: Mapping[str, Any]) -> Verdict | None:
    if score["metric"] != "wall_ns" or not results.timings:
        return None
    if not (cause := next(_timer_evidence(results, score), None)):
        return None
    return Verdict(
        "timer",
        f"The timer's own overhead swamps the times, so there is no score. {cause} "
        "Use markers that the program passes less often.",
    )


def judge(results: Results, score: Mapping[str, Any], measure: str) -> Verdict:
    speedup = steady(score)["speedup"]
    return (
        unsampled(1 / speedup if speedup else 0, measure)
        or _unfit_runs(results, score)
        or _noisy(score)
        or _timer(results, score)
        or Verdict("scored")
    )
