"""The runs of a workload's program: what each needs, and which settings it depends on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from phasepoint.backends import BACKENDS
from phasepoint.backends.files import Files
from phasepoint.backends.native import Native
from phasepoint.formats.origin import read_origin
from phasepoint.formats.regions import read_regions
from phasepoint.pipeline.flow import Flow, Wildcards
from phasepoint.pipeline.plan import BACK_ENDS, counts_exactly

TIMING_METHOD = "timing method"


@dataclass(frozen=True)
class Measurement:
    output: str
    """Within the workload's folder."""
    backends: Sequence[str]
    flags: Sequence[str] = ()
    needs: Mapping[str, str] = field(default_factory=dict)
    """Its other inputs, by flag."""
    depends_on: Mapping[str, str] = field(default_factory=dict)
    """Settings that are not among its flags."""
    fallback: Sequence[str] = ()
    """Back ends for a second try."""
    checks: Sequence[str] = ()
    """Flags that can refuse the run, and change nothing else."""

    def settings(self) -> dict[str, str]:
        pairs = (flag.removeprefix("--option=").removeprefix("--") for flag in self.flags)
        settings = {key: value or "yes" for key, _, value in (p.partition("=") for p in pairs)}
        # A survey tries other back ends on a machine with no GPU, where its findings still hold.
        if not self.output.endswith(".json"):
            used = (name for name in self.backends if name != Files.name)
            settings[BACK_ENDS] = ", ".join(f"{name} {BACKENDS[name].revision}" for name in used)
        return settings | dict(self.depends_on)


def _profiled(wildcards: Wildcards) -> dict[str, str]:
    """The profile comes first, so a program that cannot be profiled fails before it is timed."""
    folder = f"results/{wildcards.workload}"
    return {"same-as": f"{folder}/profile", "markers": f"{folder}/slices.parquet"}


def survey(flow: Flow, wildcards: Wildcards, backends: Sequence[str]) -> Measurement:
    settings = flow.workloads[wildcards.workload]
    earlier = read_origin(Path("results", wildcards.workload, "survey.json"))
    flags = ["--search=always"] if settings.markers == Native.markers else []
    # One that did search serves an exact profile too, and keeps its markers for the next report.
    if counts_exactly(settings) and (not earlier or earlier.settings.get("search") == "never"):
        flags = ["--search=never"]
    checks = ["--require-samples"] * (settings.cpu_profiler == Native.name)
    return Measurement("survey.json", [*backends, Files.name], flags, checks=checks)


def profile(flow: Flow, wildcards: Wildcards) -> Measurement:
    plan = flow.plan(wildcards)
    backends, flags = [*plan.profile_backends(), Files.name], plan.profile_flags()
    if plan.cpu_profiler != Native.name:
        return Measurement("profile", backends, flags, fallback=plan.fallback())
    # It runs as a timing run does. Following its files again would slow it down.
    surveyed = {"same-as": f"results/{wildcards.workload}/survey.json"} if plan.survey else {}
    flags += [*plan.pinning_flags(), *flow.tune_flags]
    return Measurement("profile", backends, flags, surveyed | {"steady": flow.steady})


def timing(flow: Flow, wildcards: Wildcards, run: str) -> Measurement:
    plan = flow.plan(wildcards)
    plan.require_times()
    flags = [*plan.timing_flags(run), *flow.tune_flags]
    needs = _profiled(wildcards) | {"steady": flow.steady}
    # Version 1 timed in another way, so its runs are never averaged with new ones.
    folders = (
        Path("results", wildcards.workload, "timing", r) for r in plan.pilots + plan.scoring_runs
    )
    origins = map(read_origin, [Path("results", wildcards.workload, "profile"), *folders])
    all_old = run != "early" and all(origin and origin.adopted for origin in origins)
    depends_on = {} if all_old else {TIMING_METHOD: "2"}
    return Measurement(f"timing/{run}", plan.timing_backends(), flags, needs, depends_on)


def early_timing(flow: Flow, wildcards: Wildcards) -> Measurement:
    whole = timing(flow, wildcards, "early")
    regions = flow.regions(wildcards)
    table = regions.with_name("slices.parquet")
    # The Snakefile imports this module, and has no other use for Arrow.
    from phasepoint.formats.slices import host_calls, read_slice_markers

    calls = host_calls(table, read_slice_markers(table))[1]
    last = calls[max(region.last_slice for region in read_regions(regions))]
    return replace(whole, output="early/run", flags=[*whole.flags, f"--option=last_slice={last}"])


def counters(flow: Flow, wildcards: Wildcards) -> Measurement:
    flow.plan(wildcards)
    regions, ncu = flow.regions(wildcards, "gpu_ns/"), flow.settings.ncu
    spans = [(region.first_slice, region.last_slice) for region in read_regions(regions)]
    return Measurement(
        f"ncu-{wildcards.caches}/run",
        ["ncu"],
        [f"--option=clock_control={ncu.clock_control}"],
        _profiled(wildcards) | {"regions": str(regions)},
        {
            "metrics": " ".join(ncu.metrics),
            "regions": hashlib.sha256(repr(sorted(spans)).encode()).hexdigest(),
        },
    )
