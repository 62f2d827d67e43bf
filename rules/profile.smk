# In: a workload's settings. Out: its vectors, markers and window.

import sys
from pathlib import Path

from phasepoint.backends import BACKENDS
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline import measurements
from phasepoint.pipeline.flow import Flow, timing_files
from phasepoint.pipeline.freshness import Freshness
from phasepoint.pipeline.plan import window_flags

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)


checkpoint declare:
    """Pin down the command, its environment and its inputs."""
    input:
        fresh.declare_inputs,
    output:
        workload="results/{workload}/workload.json",
    log:
        "results/{workload}/logs/declare.log",
    localrule: True
    params:
        variable=fresh.variable,
    shell:
        r"""
        {sys.executable:q} -m phasepoint declare --output {output.workload:q} \
            --from-variable {params.variable} 2>{log:q}
        """


def first_run(flow, wildcards):
    names = flow.survey_backends(wildcards)
    # A cluster's node reads this again, and may see a GPU that the login node did not build for.
    built = [name for name in names if Path(*flow.built([name])).exists()]
    return measurements.survey(flow, wildcards, built if workflow.remote_exec else names)


checkpoint survey:
    """Run natively, to see which markers the program has, and find more if it needs them."""
    input:
        fresh.inputs(first_run),
    output:
        survey="results/{workload}/survey.json",
    log:
        step="results/{workload}/logs/survey.log",
        program="results/{workload}/logs/survey.output",
    threads: workflow.cores
    resources:
        gpu=lambda wildcards: int(
            any(BACKENDS[name].needs_gpu for name in flow.survey_backends(wildcards))
        ),
        timeout_s=flow.timeout_s,
    params:
        flags=fresh.flags(first_run),
    shell:
        r"""
        {sys.executable:q} -m phasepoint survey {params.flags:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.survey:q} 2>&1 | tee {log.step:q}
        """


rule profile:
    """Count or sample the code of every slice, on the CPU and the GPU in one run."""
    input:
        fresh.inputs(measurements.profile),
    output:
        # An earlier profile, which may have cost days, stays until the new one is whole.
        traces=update(directory("results/{workload}/profile")),
    log:
        step="results/{workload}/logs/profile.log",
        program="results/{workload}/logs/profile.output",
    # A native profile is timed too, so nothing may run beside it.
    threads: lambda wildcards, input: workflow.cores if flow.steady in input else 1
    resources:
        gpu=flow.gpus_needed,
        timeout_s=flow.timeout_s,
    params:
        flags=fresh.flags(measurements.profile),
    shell:
        r"""
        {sys.executable:q} -m phasepoint profile {params.flags:q} \
            --timeout {resources.timeout_s} \
            --program-log {log.program:q} \
            --output {output.traces:q} 2>&1 | tee {log.step:q}
        """


rule aggregate:
    """Join the traces into one vector for each slice."""
    input:
        traces="results/{workload}/profile",
        records=fresh.analysis_inputs,
    output:
        vectors="results/{workload}/vectors.npz",
        simpoint="results/{workload}/vectors.bb.gz",
        markers="results/{workload}/slices.parquet",
        for_scripts="results/{workload}/markers.txt",
        blocks="results/{workload}/blocks.csv.gz",
        notes="results/{workload}/profile.json",
    log:
        "results/{workload}/logs/aggregate.log",
    params:
        folder=subpath(output.vectors, parent=True),
        code=stage_digest("aggregate"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint aggregate \
            --profile {input.traces:q} \
            --output {params.folder:q} 2>{log:q}
        """


def timed_pilots(plan, wildcards):
    return timing_files(wildcards, plan.pilots)


rule window:
    """Leave out start-up, tuning and shut-down, or find the user's region of interest."""
    input:
        markers=rules.aggregate.output.markers,
        vectors=rules.aggregate.output.vectors,
        blocks=rules.aggregate.output.blocks,
        notes=rules.aggregate.output.notes,
        pilots=flow.from_plan(timed_pilots),
    output:
        window="results/{workload}/window.json",
    log:
        "results/{workload}/logs/window.log",
    localrule: True
    params:
        flags=flow.from_settings(window_flags),
        code=stage_digest("window"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint window {params.flags:q} \
            --markers {input.markers:q} \
            --vectors {input.vectors:q} \
            --blocks {input.blocks:q} \
            --notes {input.notes:q} \
            --runs {input.pilots:q} \
            --output {output.window:q} 2>{log:q}
        """
