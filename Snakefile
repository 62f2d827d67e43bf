"""phasepoint's pipeline. Each rule is one call of the CLI; docs/architecture.md has the graph."""

from snakemake.utils import min_version

from phasepoint.core.shipped import ROOT
from phasepoint.pipeline.guards import claim_folder, require_gpu

min_version("9.27")


configfile: ROOT / "config.yaml"


include: "rules/common.smk"
include: "rules/environment.smk"


for companion in ("machine", "ports", "optimize"):
    if (ROOT / f"rules/{companion}.smk").exists():

        include: f"rules/{companion}.smk"


onstart:
    with plain_errors():
        if workflow.local_exec:
            require_gpu(
                job.wildcards.get("workload", job.rule.name)
                for job in workflow.dag.needrun_jobs()
                if job.resources.get("gpu")
            )
        claim_folder(Path("results"))
