# In: the regions. Out: export/FORMAT/ with default options; `phasepoint export` has the rest.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow
from phasepoint.simulators.registry import exports

flow = Flow(config, checkpoints)

EXPORTS = exports()


def regions_to_export(plan, wildcards):
    for_gpu = EXPORTS[wildcards.format].fitted_to_gpu and "gpu_ns" in plan.metrics
    return f"results/{wildcards.workload}/{'gpu_ns/' * for_gpu}regions.csv"


rule export:
    """Write the regions as a simulator or profiler reads them."""
    input:
        regions=flow.from_plan(regions_to_export),
    output:
        folder=directory("results/{workload}/export/{format}"),
    log:
        "results/{workload}/logs/export-{format}.log",
    wildcard_constraints:
        format="|".join(EXPORTS),
    localrule: True
    params:
        suffix=lambda wildcards: EXPORTS[wildcards.format].suffix,
        code=stage_digest("export"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint export {wildcards.format:q} \
            --regions {input.regions:q} \
            --output {output.folder:q}/regions.{params.suffix} 2>&1 | tee {log:q}
        """
