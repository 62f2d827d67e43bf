# In: the regions for GPU time. Out: ncu-cold/ or ncu-warm/, with whole-run counter estimates.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow

flow = Flow(config, checkpoints)


wildcard_constraints:
    caches="cold|warm",


rule count:
    """Run Nsight Compute on the regions' launches only."""
    input:
        workload=rules.declare.output.workload,
        backends=flow.built(["ncu"]),
        regions="results/{workload}/gpu_ns/regions.csv",
        markers=rules.aggregate.output.markers,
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
        clock_control=flow.settings.ncu.clock_control,
        code=stage_digest("count"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint count \
            --workload {input.workload:q} \
            --backends {input.backends:q} \
            --regions {input.regions:q} \
            --markers {input.markers:q} \
            --metrics {params.metrics:q} \
            --caches {wildcards.caches} \
            --option clock_control={params.clock_control:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.folder:q} 2>&1 | tee {log.step:q}
        """


rule extrapolate_counter:
    """Estimate one counter's total over the window."""
    input:
        regions=rules.count.input.regions,
        folder=rules.count.output.folder,
    output:
        estimate="results/{workload}/ncu-{caches}/{counter}.json",
    log:
        "results/{workload}/logs/ncu-{caches}-{counter}.log",
    localrule: True
    params:
        code=stage_digest("extrapolate"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint extrapolate \
            --regions {input.regions:q} \
            --measurements {input.folder:q}/counters.csv \
            --metric {wildcards.counter:q} \
            --output {output.estimate:q} 2>{log:q}
        """


rule tabulate_counters:
    """Put the counters' estimates in one table."""
    input:
        expand(
            rules.extrapolate_counter.output.estimate,
            counter=flow.settings.ncu.metrics,
            allow_missing=True,
        ),
    output:
        table="results/{workload}/ncu-{caches}/estimates.csv",
    log:
        "results/{workload}/logs/ncu-{caches}-table.log",
    localrule: True
    params:
        code=stage_digest("tabulate"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint tabulate {input:q} --output {output.table:q} 2>{log:q}
        """
