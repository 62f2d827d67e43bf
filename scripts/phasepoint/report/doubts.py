"""What a reader should know before trusting a report's figures."""

from collections.abc import Iterator

from phasepoint.host.conditions import Conditions, doubts
from phasepoint.report.names import METRICS, describe_machine
from phasepoint.report.results import Results

NOTABLE_SPREAD_PERCENT = 10
NOTABLE_SHARE_LEFT_OUT = 0.05
FEW_SLICES_PER_REGION = 3
SMALL_WINDOW_SHARE = 0.1
LONG_SLICE_SHARE, NOTABLE_LONG_SHARE, MANY_SLICES = 0.05, 0.2, 100


def recorded_conditions(results: Results) -> list[Conditions]:
    return [Conditions.from_json(run.conditions) for run in results.timings if run.conditions]


def find_doubts(results: Results) -> list[str]:
    conditions = recorded_conditions(results)
    return [
        *_about_runs(results),
        *_about_slices(results),
        *(doubts(conditions) if conditions else []),
    ]


def _about_runs(results: Results) -> Iterator[str]:
    machines = sorted({describe_machine(run.hardware) for run in results.timings})
    if len(machines) > 1:
        yield (
            f"The timing runs were made on different hardware ({' / '.join(machines)}), so their "
            "mean describes neither. Delete the timing folder and run again on one kind of node."
        )
    for estimate in results.estimates:
        if (spread := estimate.get("spread_percent", 0)) > NOTABLE_SPREAD_PERCENT:
            metric = METRICS.get(estimate["metric"], estimate["metric"])
            yield (
                f"The runs differ by {spread:.0f}% in {metric}, so part of the error is the "
                "machine's noise. Use a quieter machine, or raise timing.runs."
            )


def _about_slices(results: Results) -> Iterator[str]:
    if results.notes and results.notes.share_left_out > NOTABLE_SHARE_LEFT_OUT:
        yield (
            f"{results.notes.share_left_out:.0%} of the CPU's instructions ran in other processes, "
            "such as a launcher, and are in no vector."
        )
    if len(results.window) < FEW_SLICES_PER_REGION * len(results.regions):
        yield (
            f"There are only {len(results.window):,} slices to choose from, so the regions save "
            "little. Use a longer run, add marks to its main loop, or set a smaller interval."
        )
    sizes = results.sizes[results.window.rows]
    long = sizes[sizes > LONG_SLICE_SHARE * sizes.sum()]
    if len(sizes) >= MANY_SLICES and long.sum() > NOTABLE_LONG_SHARE * sizes.sum():
        measure = "time is" if "wall_ns" in results.times else "instructions are"
        yield (
            f"{long.sum() / sizes.sum():.0%} of the {measure} in "
            f"{len(long)} long slice{'s' * (len(long) > 1)}. A region is never shorter than a "
            "slice, so that limits the speed-up. Add marks there, or profile in fixed intervals."
        )
    share = sizes.sum() / results.sizes.sum()
    if share < SMALL_WINDOW_SHARE:
        yield (
            f"The slices covered are only {share:.0%} of the run. If that is not what you mean to "
            "study, set the workload's window."
        )
