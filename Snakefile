# phasepoint's pipeline. Each rule is one call of the CLI; docs/architecture.md has the graph.

from snakemake.utils import min_version

from phasepoint.support.shipped import ROOT
from phasepoint.pipeline.guards import claim_folder, require_gpu
from phasepoint.pipeline.slurm import cancel_leftover_jobs, spare_hopeless_retries

min_version("9.27")


configfile: ROOT / "config.yaml"


include: "rules/common.smk"


rule all:
    """The report of each workload in the config, or of the default benchmark."""
    input:
        [f"results/{name}/report.html" for name in WORKLOADS.wanted],


include: "rules/environment.smk"
include: "rules/companions/machine.smk"
include: "rules/native.smk"
include: "rules/benchmarks.smk"
include: "rules/backend_benchmarks.smk"
include: "rules/profile.smk"
include: "rules/timing.smk"
include: "rules/selection.smk"
include: "rules/extrapolation.smk"
include: "rules/early.smk"
include: "rules/export.smk"
include: "rules/ncu.smk"
include: "rules/report.smk"
include: "rules/companions/ports.smk"
include: "rules/companions/optimize.smk"
include: "rules/prepare.smk"


onstart:
    with plain_errors():
        if workflow.local_exec:
            require_gpu(
                job.wildcards.get("workload", job.rule.name)
                for job in workflow.dag.needrun_jobs()
                if job.resources.get("gpu")
            )
        claim_folder(Path("results"))
        if workflow.executor_plugin.name == "slurm":
            cancel_leftover_jobs(Path.cwd())
            spare_hopeless_retries()
