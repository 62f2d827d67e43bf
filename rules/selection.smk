# In: vectors and pilot runs. Out: regions for each metric, and other methods' for comparison.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, metric_of, repeated, timing_files

flow = Flow(config, checkpoints)


def pilot_files(plan, wildcards):
    return timing_files(wildcards, plan.all_pilots)


def pilot_flags(plan, wildcards):
    metric = [f"--metric={metric_of(wildcards)}"] if plan.metrics else []
    return metric + repeated("--pilot", pilot_files(plan, wildcards))


def select_flags(plan, wildcards):
    for_gpu = ["speedup"] if metric_of(wildcards) == "gpu_ns" else []
    return plan.select_flags("regions", "region_slices", "seed", "method", "target_error", *for_gpu)


checkpoint select:
    """Choose the regions that stand for the run."""
    input:
        vectors=rules.aggregate.output.vectors,
        markers=rules.aggregate.output.markers,
        window=rules.window.output.window,
        pilots=flow.from_plan(pilot_files),
    output:
        regions="results/{workload}/{fitted}regions.csv",
        phases="results/{workload}/{fitted}phases.csv",
        notes="results/{workload}/{fitted}selection.json",
    log:
        "results/{workload}/logs/{fitted}select.log",
    params:
        pilots=flow.from_plan(pilot_flags),
        flags=flow.from_plan(select_flags),
        code=stage_digest("select"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint select {params.flags:q} {params.pilots:q} \
            --vectors {input.vectors:q} \
            --markers {input.markers:q} \
            --window {input.window:q} \
            --phases {output.phases:q} \
            --notes {output.notes:q} \
            --output {output.regions:q} 2>&1 | tee {log:q}
        """


rule compare:
    """Select with less information, with other methods and with other numbers of regions."""
    input:
        vectors=rules.aggregate.output.vectors,
        markers=rules.aggregate.output.markers,
        window=rules.window.output.window,
        pilots=flow.from_plan(pilot_files),
    output:
        alternatives="results/{workload}/{fitted}alternatives.csv",
    log:
        "results/{workload}/logs/{fitted}compare.log",
    params:
        pilots=flow.from_plan(pilot_flags),
        flags=flow.from_plan(lambda plan, _: plan.select_flags("regions", "region_slices", "seed")),
        code=stage_digest("compare"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint compare {params.flags:q} {params.pilots:q} \
            --vectors {input.vectors:q} \
            --markers {input.markers:q} \
            --window {input.window:q} \
            --output {output.alternatives:q} 2>{log:q}
        """
