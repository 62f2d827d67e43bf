"""Keep, for each kernel in turn, the best rewrite that is equal and faster beyond the noise.

A few runs pick the best candidate. New runs then decide whether it stays, because the luckiest of
many always looks fast in the runs that picked it.
"""

import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from phasepoint.companions.checks.benchmarking import Clock, Speedup, Timings, speedup
from phasepoint.companions.checks.status import CheckError
from phasepoint.companions.optimize.edits import Rewrite
from phasepoint.companions.optimize.trials import ORIGINAL, Trials, Version
from phasepoint.support.errors import InputError

SCREENING_LIMITS = (1.5, 1.0)
"""To get a second run, and a third, a candidate must beat this many times the original.
It must also stay within the first of these of the fastest candidate."""


@dataclass(frozen=True)
class Verdict:
    status: str
    """kept, not_best, no_gain, rejected or untimed. Untried: candidate, or proposed."""
    detail: str
    speedup: float | None = None
    before_ms: list[float] = field(default_factory=list)
    after_ms: list[float] = field(default_factory=list)


@dataclass
class Outcome:
    kept: Version = ORIGINAL
    verdicts: dict[Rewrite, Verdict] = field(default_factory=dict)
    overall: Speedup | None = None
    """Of all that was kept, over the original."""


def _measured(status: str, detail: str, before: list[float], after: list[float]) -> Verdict:
    ratio = statistics.median(before) / statistics.median(after)
    return Verdict(status, f"{ratio:.3f}×, {detail}", ratio, before, after)


class Tuner:
    def __init__(self, trials: Trials, runs: int, least_ratio: float) -> None:
        self.trials, self.runs, self.least_ratio = trials, runs, least_ratio
        self.outcome = Outcome()

    def _first_timings(
        self, rewrites: Sequence[Rewrite], clock: Clock | None
    ) -> Mapping[Version, Timings]:
        """A wrong or slower candidate drops out early, as it would cost the most time."""
        timings = self.trials.time([ORIGINAL, *((rewrite,) for rewrite in rewrites)], 1, clock)
        hopeful = [(rewrite,) for rewrite in rewrites]
        for factor in SCREENING_LIMITS:
            sound = [version for version in hopeful if not timings[version].problem]
            fastest = min(max(timings[version].judged_ms) for version in (ORIGINAL, *sound))
            limit = min(factor * max(timings[ORIGINAL].judged_ms), SCREENING_LIMITS[0] * fastest)
            # Reversed, so that no version always runs first.
            hopeful = [v for v in reversed(sound) if min(timings[v].judged_ms) < limit]
            if not hopeful:
                break
            for version, more in self.trials.time([*hopeful, ORIGINAL], 1, clock).items():
                timings[version].process_ms += more.process_ms
                timings[version].kernel_ms += more.kernel_ms
                timings[version].problem = more.problem
        return timings

    def _screen(self, rewrites: Sequence[Rewrite], clock: Clock | None) -> list[Rewrite]:
        """Those that are correct and look faster, the fastest first."""
        verdicts = self.outcome.verdicts
        timings = self._first_timings(rewrites, clock)
        ratios = {}
        for rewrite in rewrites:
            if problem := timings[rewrite,].problem:
                verdicts[rewrite] = Verdict("rejected", str(problem))
                continue
            times = timings[ORIGINAL].judged_ms, timings[rewrite,].judged_ms
            verdicts[rewrite] = _measured("no_gain", "equal output", *times)
            if (ratio := verdicts[rewrite].speedup or 0) > self.least_ratio:
                verdicts[rewrite] = _measured("not_best", "equal output; another is faster", *times)
                ratios[rewrite] = ratio
        return sorted(ratios, key=lambda rewrite: -ratios[rewrite])

    def _confirm(self, rewrite: Rewrite, clock: Clock | None) -> Verdict:
        before, after = self.outcome.kept, (*self.outcome.kept, rewrite)
        timings = self.trials.time([before, after], self.runs, clock)
        if problem := timings[before].problem:
            raise InputError(f"a version that had passed now {problem}. Nothing was kept.")
        if problem := timings[after].problem:
            return Verdict("rejected", str(problem))
        times = timings[before].judged_ms, timings[after].judged_ms
        gain = speedup(*times)
        if not gain.beyond_noise(self.least_ratio):
            return _measured("no_gain", f"within the noise (p = {gain.p_value:.2g})", *times)
        try:
            self.trials.sanitize(after)
        except CheckError as problem:
            return Verdict("rejected", str(problem), gain.ratio, *times)
        self.outcome.kept, self.outcome.overall = after, gain
        return _measured("kept", f"equal output (p = {gain.p_value:.2g})", *times)

    def _measure_all(self, clock: Clock | None) -> None:
        """One kernel's gain can cost the next its cached data."""
        outcome = self.outcome
        timings = self.trials.time([ORIGINAL, outcome.kept], self.runs, clock)
        before, after = timings[ORIGINAL].judged_ms, timings[outcome.kept].judged_ms
        problem = timings[outcome.kept].problem
        if problem or speedup(after, before).beyond_noise():
            for rewrite in outcome.kept:
                reason = f"in the end, the program {problem or 'is slower as a whole'}"
                outcome.verdicts[rewrite] = Verdict("rejected" if problem else "no_gain", reason)
            outcome.kept, outcome.overall = ORIGINAL, None
        else:
            outcome.overall = speedup(before, after)

    def tune(self, kernels: Mapping[int, str], rewrites: Sequence[Rewrite]) -> Outcome:
        """`kernels` are named by place, in the order in which to take them."""
        trials, recipe, verdicts = self.trials, self.trials.recipe, self.outcome.verdicts
        trials.build([ORIGINAL, *((rewrite,) for rewrite in rewrites)])
        first_run = trials.check_original(recipe.run)
        if whole := recipe.time_of_all(kernels.values()):
            try:
                whole.read_ms(first_run)
            except CheckError as problem:
                raise InputError(f"{trials.source.path}: the original {problem}") from problem
        for place, name in kernels.items():
            if not (own := [rewrite for rewrite in rewrites if rewrite.place == place]):
                continue
            clock = recipe.time_of([name])
            try:
                if clock:
                    clock.read_ms(first_run)
            except CheckError as problem:
                verdicts |= dict.fromkeys(own, Verdict("untimed", f"the program {problem}"))
                continue
            print(f"{name}: timing {len(own)} candidates", file=sys.stderr)
            for rewrite in self._screen(own, clock):
                verdicts[rewrite] = self._confirm(rewrite, clock)
                if verdicts[rewrite].status == "kept":
                    break
        if len(self.outcome.kept) > 1 or (self.outcome.kept and recipe.times_each_kernel):
            self._measure_all(whole)
        return self.outcome
