"""Put the conditions of timed runs into words for a report."""

from collections.abc import Iterable, Sequence

from phasepoint.host.conditions.record import Conditions

# Past these, a run's times are doubtful.
_OTHER_CPUS_ON_OURS = 0.2
_OTHER_SHARE_OF_REST = 0.25
_STOLEN_SHARE = 0.02
_CLOCK_SPREAD = 0.05
_THROTTLED_SHARE = 0.05


def doubts(runs: Sequence[Conditions]) -> list[str]:
    """A sentence for each way in which these runs' conditions make their times doubtful."""
    return [*_setting_doubts(runs), *_load_doubts(runs), *_gpu_doubts(runs)]


def _setting_doubts(runs: Sequence[Conditions]) -> Iterable[str]:
    for problem in sorted({problem for run in runs for problem in run.problems}):
        # Where there is no such setting, as in most virtual machines, nothing can be mended.
        if not problem.endswith("no such setting"):
            yield f"phasepoint {problem}."
    remedy = "Set machine.tune to true and run with the right to change it."
    if any(run.turbo == "on" for run in runs):
        yield f"Turbo was on, so the CPU's clock followed load and temperature. {remedy}"
    if scaling := sorted({name for run in runs for name in run.governors} - {"performance"}):
        yield f"The CPU governor was {' and '.join(scaling)}, not performance. {remedy}"
    if events := sum(run.cpu_throttle_events for run in runs):
        yield f"The CPU slowed itself for heat {events} times. Check its cooling."


def _load_doubts(runs: Sequence[Conditions]) -> Iterable[str]:
    remedy = "Time again on an idle machine."
    if shared := [run.other_load for run in runs if run.other_load > _OTHER_CPUS_ON_OURS]:
        yield (
            f"Other programs used up to {max(shared):.1f} of the timed CPUs, "
            f"in {len(shared)} of {len(runs)} runs. {remedy}"
        )
    if beside := [
        run.other_load_elsewhere
        for run in runs
        if run.other_load_elsewhere
        > _OTHER_SHARE_OF_REST * max(run.machine_cpus - len(run.cpus), 2)
    ]:
        yield (
            f"Other programs kept up to {max(beside):.1f} of the machine's other CPUs busy, "
            f"and share its caches and memory. {remedy}"
        )
    stolen = max((run.stolen_load / len(run.cpus) for run in runs), default=0)
    if stolen > _STOLEN_SHARE:
        yield f"The hypervisor withheld up to {stolen:.0%} of the CPUs' time. Use a dedicated host."


def _gpu_doubts(runs: Sequence[Conditions]) -> Iterable[str]:
    used = [gpu for run in runs for gpu in run.gpus if gpu.busy_samples]
    for index in sorted({gpu.index for gpu in used}):
        seen = [gpu for gpu in used if gpu.index == index]
        throttled = sum(gpu.throttled_samples for gpu in seen) / sum(g.busy_samples for g in seen)
        if throttled > _THROTTLED_SHARE:
            reasons = ", ".join(sorted({reason for gpu in seen for reason in gpu.throttle_reasons}))
            yield f"GPU {index} was throttled ({reasons}) for {throttled:.0%} of its busy time."
        clocks = [mhz for gpu in seen for mhz in (gpu.sm_mhz_min, gpu.sm_mhz_max) if mhz]
        if clocks and min(clocks) < (1 - _CLOCK_SPREAD) * max(clocks):
            yield (
                f"GPU {index}'s clock moved between {min(clocks)} and {max(clocks)} MHz. "
                f"`phasepoint steady --gpu-clock {index}:MHZ -- COMMAND` holds it still."
            )
        if others := max(gpu.other_processes for gpu in seen):
            yield f"GPU {index} was shared: {others} other process(es) held it before the run."


def describe(runs: Sequence[Conditions]) -> list[tuple[str, str]]:
    """Label and value rows for a report."""
    if not runs:
        return []

    def either(values: Iterable[str]) -> str:
        return " or ".join(sorted(set(values))) or "unknown"

    rows = [
        ("Timed on CPUs", either(", ".join(map(str, run.cpus)) for run in runs)),
        ("Turbo", either(run.turbo for run in runs)),
        ("Governor", either(name for run in runs for name in run.governors)),
        ("Other load on those CPUs", f"up to {max(run.other_load for run in runs):.2f} CPUs"),
    ]
    used = [gpu for run in runs for gpu in run.gpus if gpu.busy_samples]
    for index in sorted({gpu.index for gpu in used}):
        seen = [gpu for gpu in used if gpu.index == index]
        clocks = [mhz for gpu in seen for mhz in (gpu.sm_mhz_min, gpu.sm_mhz_max) if mhz]
        span = "–".join(map(str, sorted({min(clocks, default=0), max(clocks, default=0)})))
        reasons = sorted({reason for gpu in seen for reason in gpu.throttle_reasons})
        throttling = f"throttled by {', '.join(reasons)}" if reasons else "not throttled"
        rows.append((f"GPU {index} clock", f"{span} MHz, {throttling}"))
    return rows
