# In: the regions for GPU time. Out: ncu-cold/ or ncu-warm/, with whole-run counter estimates.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline import measurements
from phasepoint.pipeline.flow import Flow
from phasepoint.pipeline.freshness import Freshness

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)


wildcard_constraints:
    caches="cold|warm",


rule count:
    """Run Nsight Compute on the regions' launches only."""
    input:
        fresh.inputs(measurements.counters),
    output:
        folder=directory("results/{workload}/ncu-{caches}/run"),
    log:
        step="results/{workload}/logs/ncu-{caches}.log",
        program="results/{workload}/logs/ncu-{caches}.output",
    threads: workflow.cores
    resources:
        gpu=1,
        timeout_s=flow.timeout_s,
    params:
        metrics=flow.settings.ncu.metrics,
        flags=fresh.flags(measurements.counters),
    shell:
        r"""
        {sys.executable:q} -m phasepoint count {params.flags:q} \
            --metrics {params.metrics:q} \
            --caches {wildcards.caches} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.folder:q} 2>&1 | tee {log.step:q}
        """


rule extrapolate_counters:
    """Estimate each counter over the window, weighted as its kind demands."""
    input:
        regions="results/{workload}/gpu_ns/regions.csv",
        folder=rules.count.output.folder,
    output:
        table="results/{workload}/ncu-{caches}/estimates.csv",
    log:
        "results/{workload}/logs/ncu-{caches}-estimates.log",
    localrule: True
    params:
        metrics=flow.settings.ncu.metrics,
        code=stage_digest("extrapolate"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint extrapolate \
            --regions {input.regions:q} \
            --measurements {input.folder:q}/counters.csv \
            --metric {params.metrics:q} \
            --output {output.table:q} >{log:q} 2>&1
        """
