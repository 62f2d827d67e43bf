# In: regions and the scoring runs. Out: the estimate, and how wrong it is.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, metric_of, timing_files

flow = Flow(config, checkpoints)


def required_scoring_files(plan, wildcards):
    plan.require_times()
    return timing_files(wildcards, plan.scoring_runs)


rule extrapolate:
    """Estimate the whole run's time from the regions' own."""
    input:
        regions=rules.select.output.regions,
        times=flow.from_plan(required_scoring_files),
    output:
        estimate="results/{workload}/{fitted}estimate.json",
    log:
        "results/{workload}/logs/{fitted}extrapolate.log",
    localrule: True
    params:
        metric=metric_of,
        code=stage_digest("extrapolate"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint extrapolate \
            --regions {input.regions:q} \
            --measurements {input.times:q} \
            --metric {params.metric:q} \
            --repeats \
            --output {output.estimate:q} >{log:q} 2>&1
        """


rule score:
    """Compare every selection's estimate with the total of runs that it never saw."""
    input:
        regions=rules.select.output.regions,
        alternatives=rules.compare.output.alternatives,
        markers=rules.aggregate.output.markers,
        window=rules.window.output.window,
        times=flow.from_plan(required_scoring_files),
    output:
        score="results/{workload}/{fitted}score.json",
    log:
        "results/{workload}/logs/{fitted}score.log",
    localrule: True
    params:
        metric=metric_of,
        code=stage_digest("score"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint score \
            --regions {input.regions:q} \
            --alternatives {input.alternatives:q} \
            --markers {input.markers:q} \
            --window {input.window:q} \
            --measurements {input.times:q} \
            --metric {params.metric:q} \
            --output {output.score:q} 2>{log:q}
        """
