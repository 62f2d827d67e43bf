# In: what the other rules found. Out: report.html, summary.json and the figures.

import os
import shlex
import sys
from pathlib import Path

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, files_in, repeated, timing_files
from phasepoint.support.shipped import PACKAGE

flow = Flow(config, checkpoints)

TEMPLATES = files_in(PACKAGE / "support/templates", PACKAGE / "report/templates")
MACHINE_SUMMARY = "results/machine/summary.json"


def for_each_metric(name):
    def files(plan, wildcards):
        folders = ["" if metric == "wall_ns" else f"{metric}/" for metric in plan.metrics]
        return [f"results/{wildcards.workload}/{folder}{name}" for folder in folders]

    return files


def all_regions(plan, wildcards):
    timed = for_each_metric("regions.csv")(plan, wildcards)
    return timed or [f"results/{wildcards.workload}/regions.csv"]


def scoring_files(plan, wildcards):
    return timing_files(wildcards, plan.scoring_runs)


def timing_folders(plan, wildcards):
    return timing_files(wildcards, plan.pilots + plan.scoring_runs, suffix="")


def machine_summary(wildcards):
    """The report shows the machine if it has been measured, but does not ask for that."""
    return [MACHINE_SUMMARY] if Path(MACHINE_SUMMARY).exists() else []


def command_to_repeat(wildcards):
    # `phasepoint run` passes its own settings in a hidden file, and remembers them.
    configs = [path for path in workflow.overwrite_configfiles or [] if path.name[0] != "."]
    flags = repeated("--configfile", map(os.path.relpath, configs))
    return shlex.join(["phasepoint", "run", flow.workloads[wildcards.workload].name, *flags])


rule report_workload:
    """Show the estimate, how wrong it is, and the regions behind it."""
    input:
        vectors=rules.aggregate.output.vectors,
        markers=rules.aggregate.output.markers,
        blocks=rules.aggregate.output.blocks,
        notes=rules.aggregate.output.notes,
        window=rules.window.output.window,
        workload=rules.declare.output.workload,
        profile="results/{workload}/profile",
        phases="results/{workload}/phases.csv",
        regions=flow.from_plan(all_regions),
        scores=flow.from_plan(for_each_metric("score.json")),
        estimates=flow.from_plan(for_each_metric("estimate.json")),
        times=flow.from_plan(scoring_files),
        timings=flow.from_plan(timing_folders),
        machine=machine_summary,
        templates=TEMPLATES,
    output:
        page="results/{workload}/report.html",
        summary="results/{workload}/summary.json",
        figures=directory("results/{workload}/figures"),
    log:
        "results/{workload}/logs/report.log",
    params:
        machine=lambda wildcards: repeated("--machine", machine_summary(wildcards)),
        name=flow.from_settings(lambda settings: settings.name),
        description=flow.from_settings(lambda settings: settings.description),
        repeat=command_to_repeat,
        code=stage_digest("report"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint report {params.machine:q} \
            --name={params.name:q} \
            --description={params.description:q} \
            --repeat={params.repeat:q} \
            --vectors {input.vectors:q} \
            --markers {input.markers:q} \
            --blocks {input.blocks:q} \
            --notes {input.notes:q} \
            --window {input.window:q} \
            --workload {input.workload:q} \
            --profile {input.profile:q} \
            --phases {input.phases:q} \
            --regions {input.regions:q} \
            --estimates {input.scores:q} \
            --measurements {input.times:q} \
            --timings {input.timings:q} \
            --summary {output.summary:q} \
            --figures {output.figures:q} \
            --output {output.page:q} 2>{log:q}
        """
