# phasepoint's pipeline, in the order of the work. Each rule is one call of the CLI.

from pathlib import Path

from snakemake.utils import min_version

from phasepoint.pipeline.config import SHIPPED_CONFIG, as_typed
from phasepoint.pipeline.flow import Flow, certain_jobs, plain_errors
from phasepoint.pipeline.guards import claim_folder, require_gpu
from phasepoint.pipeline.names import RESERVED_NAMES
from phasepoint.pipeline.ownership import claim_outputs
from phasepoint.pipeline.slurm import cancel_leftover_jobs, offer_cores_as_slots, with_cluster_node

min_version("9.27")


configfile: SHIPPED_CONFIG


with plain_errors():
    config = with_cluster_node(as_typed(config, workflow), workflow)
flow = Flow(config, checkpoints)
offer_cores_as_slots()


wildcard_constraints:
    workload=f"(?!_|(?:{'|'.join(RESERVED_NAMES)})/)[^/]+",
    run=r"(?:pilot|run)\d+",
    # Where a selection lives: the one for wall time is in the workload's own folder.
    fitted="(?:gpu_ns/)?",


rule all:
    """The page of each workload in the config, or of the default benchmark."""
    input:
        [
            f"results/{name}/{'designs' if flow.workloads[name].trace else 'report'}.html"
            for name in flow.workloads.wanted
        ],


# Install the tools, and compile the profilers, the timers and the launcher of timing runs.
include: "rules/environment.smk"
include: "rules/native.smk"
include: "rules/steady.smk"
include: "rules/prepare.smk"
# Pin the command down, find its markers, and count the code that each slice runs.
include: "rules/profile.smk"
# Time every slice natively: pilots for selection, and other runs to score it.
include: "rules/timing.smk"
# Choose the regions that stand for the run.
include: "rules/selection.smk"
# Hand them to a simulator.
include: "rules/export.smk"
# Estimate the whole run from them: its time, that time from a shortened run, its GPU counters.
include: "rules/extrapolation.smk"
include: "rules/early.smk"
include: "rules/ncu.smk"
# Show the estimate, and how wrong it is.
include: "rules/report.smk"
# Or simulate regions under several designs, and say which is faster.
include: "rules/designs.smk"
# Beside the flow: the inputs of our benchmarks, and the companions.
include: "rules/benchmarks.smk"
include: "rules/companions/machine.smk"
include: "rules/companions/ports.smk"
include: "rules/companions/optimize.smk"


onstart:
    jobs = list(workflow.dag.needrun_jobs())
    with plain_errors():
        if workflow.local_exec:
            require_gpu(
                job.wildcards.get("workload", job.rule.name)
                for job in certain_jobs(jobs)
                if job.resources.get("gpu")
            )
        claim_folder(Path("results"))
        claim_outputs(f for job in jobs for f in [*job.output, *job.log])
        flow.remember_node(jobs)
        if workflow.executor_plugin.name == "slurm":
            cancel_leftover_jobs(Path.cwd())
