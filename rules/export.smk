# In: the regions. Out: export/FORMAT/ with default options; `phasepoint export` has the rest.

import sys

from phasepoint.pipeline import export_reuse
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow
from phasepoint.pipeline.freshness import Freshness
from phasepoint.simulators.registry import exports

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)

EXPORTS = exports()


def regions_to_export(plan, wildcards):
    for_gpu = EXPORTS[wildcards.format].fitted_to_gpu and "gpu_ns" in plan.metrics
    return f"results/{wildcards.workload}/{'gpu_ns/' * for_gpu}regions.csv"


use rule profile as profile_reuse with:
    input:
        fresh.inputs(export_reuse.measurement),
    output:
        traces=update(directory("results/{workload}/reuse")),
    log:
        step="results/{workload}/logs/reuse.log",
        program="results/{workload}/logs/reuse.output",
    params:
        flags=fresh.flags(export_reuse.measurement),


rule export:
    """Write the regions as a simulator or profiler reads them."""
    input:
        regions=flow.from_plan(regions_to_export),
        reuse=lambda wildcards: export_reuse.folders(flow, wildcards),
    output:
        folder=directory("results/{workload}/export/{format}"),
    log:
        "results/{workload}/logs/export-{format}.log",
    wildcard_constraints:
        format="|".join(EXPORTS),
    localrule: True
    params:
        suffix=lambda wildcards: EXPORTS[wildcards.format].suffix,
        flags=lambda wildcards: export_reuse.flags(flow, wildcards),
        code=stage_digest("export"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint export {wildcards.format:q} {params.flags:q} \
            --regions {input.regions:q} \
            --output {output.folder:q}/regions.{params.suffix} 2>&1 | tee {log:q}
        """
