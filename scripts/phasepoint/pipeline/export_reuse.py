"""One more run of the program, from which an export measures its regions' warm-up."""

from dataclasses import replace

from phasepoint.backends.valgrind import Valgrind
from phasepoint.pipeline import measurements
from phasepoint.pipeline.flow import Flow, Wildcards, plain_errors
from phasepoint.simulate.designs import DEFAULT_DESIGNS, read_designs, simulator_of
from phasepoint.simulators.registry import exports


def measurement(flow: Flow, wildcards: Wildcards) -> measurements.Measurement:
    profile = measurements.profile(flow, wildcards)
    flags = [*profile.flags, "--option=observe=--reuse"]
    needs = {"same-as": f"results/{wildcards.workload}/profile"}
    return replace(profile, output="reuse", flags=flags, needs=needs)


def folders(flow: Flow, wildcards: Wildcards) -> list[str]:
    """None unless our own tool cuts the run at instruction counts."""
    plan = flow.plan(wildcards)
    able = plan.markers == "none" and plan.cpu_profiler == Valgrind.name
    return [f"results/{wildcards.workload}/reuse"] * (
        able and exports()[wildcards.format].takes_reuse
    )


def flags(flow: Flow, wildcards: Wildcards) -> list[str]:
    with plain_errors():
        designs = read_designs(flow.settings.designs or DEFAULT_DESIGNS).values()
    cache = max(simulator_of(design).largest_cache(design) for design in designs)
    return [
        f for folder in folders(flow, wildcards) for f in (f"--reuse={folder}", f"--cache={cache}")
    ]
