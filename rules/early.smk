# In: the regions. Out: early/estimate.json, from a timing run that ends with the last of them.

from pathlib import Path

from phasepoint.formats.regions import read_regions
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow

flow = Flow(config, checkpoints)


def early_flags(wildcards, input):
    last_slice = max(region.last_slice for region in read_regions(Path(input.regions)))
    flags = flow.from_plan(lambda plan, _: plan.timing_flags("early"))(wildcards)
    return [*flags, f"--option=last_slice={last_slice}"]


use rule time as time_early with:
    input:
        workload=rules.declare.output.workload,
        backends=flow.from_plan(flow.timers),
        steady=flow.steady,
        regions="results/{workload}/regions.csv",
    output:
        traces=directory("results/{workload}/early/run"),
    log:
        step="results/{workload}/logs/time-early.log",
        program="results/{workload}/logs/time-early.output",
    params:
        flags=early_flags,
        tune=flow.tune_flags,
        code=stage_digest("time"),


use rule match as match_early with:
    input:
        traces=rules.time_early.output.traces,
        markers=rules.aggregate.output.markers,
    output:
        times="results/{workload}/early/run.csv",
    log:
        "results/{workload}/logs/match-early.log",
    localrule: True


use rule extrapolate as extrapolate_early with:
    input:
        regions=rules.time_early.input.regions,
        times=rules.match_early.output.times,
    output:
        estimate="results/{workload}/early/estimate.json",
    log:
        "results/{workload}/logs/extrapolate-early.log",
    localrule: True
    params:
        metric="wall_ns",
        code=stage_digest("extrapolate"),
