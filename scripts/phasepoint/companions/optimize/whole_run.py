"""The gain that a profile predicts for the whole program, beside the gain measured on it."""

import statistics
from dataclasses import dataclass

from phasepoint.companions.checks.benchmarking import Clock, speedup
from phasepoint.companions.checks.execution import Invocation
from phasepoint.companions.optimize.prediction import Profile
from phasepoint.companions.optimize.trials import ORIGINAL, Trials
from phasepoint.companions.optimize.tuning import Outcome
from phasepoint.support.errors import InputError


@dataclass(frozen=True)
class Gain:
    predicted: float | None
    measured: float | None
    beyond_noise: bool | None


def whole_run_gains(
    profile: Profile,
    trials: Trials,
    outcome: Outcome,
    run: Invocation,
    runs: int,
    clock: Clock | None,
) -> dict[str, Gain]:
    """Of `kernels`, the sum of their times, and of `process`."""
    trials.check_original(run)
    before, after = trials.time([ORIGINAL, outcome.kept], runs, clock, run).values()
    if after.problem:
        raise InputError(f"on the whole run, the rewritten program {after.problem}")
    predicted_kernels = predicted_process = None
    if trials.recipe.times_each_kernel:
        saving_ns = profile.saving_ns(
            {rewrite.kernel: outcome.verdicts[rewrite].speedup or 1 for rewrite in outcome.kept}
        )
        predicted_kernels = profile.estimate_ns / (profile.estimate_ns - saving_ns)
        # This takes the host to wait for the kernels, so it is an upper bound where it does not.
        process_ns = statistics.median(before.process_ms) * 1e6
        predicted_process = (
            process_ns / (process_ns - saving_ns) if saving_ns < process_ns else None
        )

    def gain(predicted: float | None, before_ms: list[float], after_ms: list[float]) -> Gain:
        if not before_ms:
            return Gain(predicted, None, None)
        measured = speedup(before_ms, after_ms)
        return Gain(predicted, measured.ratio, measured.beyond_noise())

    return {
        "kernels": gain(predicted_kernels, before.kernel_ms, after.kernel_ms),
        "process": gain(predicted_process, before.process_ms, after.process_ms),
    }
