# In: the regions. Out: early/estimate.json, from a timing run that ends with the last of them.

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline import measurements
from phasepoint.pipeline.flow import Flow
from phasepoint.pipeline.freshness import Freshness

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)


use rule time as time_early with:
    input:
        fresh.inputs(measurements.early_timing),
    output:
        traces=directory("results/{workload}/early/run"),
    log:
        step="results/{workload}/logs/time-early.log",
        program="results/{workload}/logs/time-early.output",
    params:
        flags=fresh.flags(measurements.early_timing),


use rule match as match_early with:
    input:
        traces=rules.time_early.output.traces,
        profile="results/{workload}/profile",
        markers=rules.aggregate.output.markers,
    output:
        times="results/{workload}/early/run.csv",
    log:
        "results/{workload}/logs/match-early.log",
    localrule: True


use rule extrapolate as extrapolate_early with:
    input:
        regions="results/{workload}/regions.csv",
        times=rules.match_early.output.times,
    output:
        estimate="results/{workload}/early/estimate.json",
    log:
        "results/{workload}/logs/extrapolate-early.log",
    localrule: True
    params:
        metric="wall_ns",
        code=stage_digest("extrapolate"),
