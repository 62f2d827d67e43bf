# In: a workload, and its profile's markers. Out: timing/RUN.parquet, with a row for each slice.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline import measurements
from phasepoint.pipeline.flow import Flow
from phasepoint.pipeline.freshness import Freshness

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)


def whole_run(flow, wildcards):
    return measurements.timing(flow, wildcards, wildcards.run)


rule time:
    """Run natively and stamp every slice. It claims every core, so nothing runs beside it."""
    input:
        fresh.inputs(whole_run),
    output:
        traces=directory("results/{workload}/timing/{run}"),
    log:
        step="results/{workload}/logs/time-{run}.log",
        program="results/{workload}/logs/time-{run}.output",
    threads: workflow.cores
    resources:
        gpu=flow.gpus_needed,
        timeout_s=flow.timeout_s,
    params:
        flags=fresh.flags(whole_run),
    shell:
        r"""
        {sys.executable:q} -m phasepoint time {params.flags:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.traces:q} 2>&1 | tee {log.step:q}
        """


rule match:
    """Check a run's markers against the profile's, and give each slice its times."""
    input:
        traces=rules.time.output.traces,
        profile="results/{workload}/profile",
        markers=rules.aggregate.output.markers,
    output:
        times="results/{workload}/timing/{run}.parquet",
        for_scripts="results/{workload}/timing/{run}.csv",
    log:
        "results/{workload}/logs/match-{run}.log",
    # A run of other code than the profile's should stop the pipeline before more are spent.
    priority: 1
    localrule: True
    params:
        code=stage_digest("match"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint match \
            --timing {input.traces:q} \
            --profile {input.profile:q} \
            --markers {input.markers:q} \
            --output {output:q} 2>{log:q}
        """


use rule match as match_profile with:
    input:
        traces="results/{workload}/profile",
        profile="results/{workload}/profile",
        markers=rules.aggregate.output.markers,
    output:
        times="results/{workload}/timing/profile.parquet",
        for_scripts="results/{workload}/timing/profile.csv",
    log:
        "results/{workload}/logs/match-profile.log",
    localrule: True
