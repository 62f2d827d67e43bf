# In: what the other rules found. Out: report.html, summary.json and the figures.

import shlex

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


def timing_folders(plan, wildcards):
    return timing_files(wildcards, plan.pilots + plan.scoring_runs, suffix="")


def machine_summary(wildcards):
    """The report shows the machine if it has been measured, but does not ask for that."""
    return [MACHINE_SUMMARY] if Path(MACHINE_SUMMARY).exists() else []


def command_to_repeat(wildcards):
    # `phasepoint run` passes its own settings in a hidden file, and remembers them.
    configs = [path for path in workflow.overwrite_configfiles or [] if path.name[0] != "."]
    flags = repeated("--configfile", map(os.path.relpath, configs))
    return shlex.join(["phasepoint", "run", WORKLOADS[wildcards.workload].name, *flags])


rule report_workload:
    """Show the estimate, how wrong it is, and the regions behind it."""
    input:
        vectors=rules.aggregate.output.vectors,
        markers=rules.aggregate.output.markers,
        blocks=rules.aggregate.output.blocks,
        notes=rules.aggregate.output.notes,
        window=rules.window.output.window,
        workload=rules.declare.output.workload,
        profile=rules.profile.output.traces,
        phases="results/{workload}/phases.csv",
        regions=from_plan(all_regions),
        scores=from_plan(for_each_metric("score.json")),
        estimates=from_plan(for_each_metric("estimate.json")),
        times=from_plan(scoring_files),
        timings=from_plan(timing_folders),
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
        name=from_settings(lambda settings: settings.name),
        description=from_settings(lambda settings: settings.description),
        repeat=command_to_repeat,
        code=stage_digest("report"),
    shell:
        r"""
        {PYTHON:q} -m phasepoint report {params.machine:q} \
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


# Read off the figure in XPU-Point's paper.
XPU_POINT_ERRORS = {"a": 0.5, "b": 0.3, "c": 6.0, "d": 4.0, "e": 1.7, "f": 3.7}


rule gromacs_cases:
    """Build all six offload cases, and compare their errors and speed-ups."""
    input:
        summaries=[f"results/gromacs-{case}/summary.json" for case in XPU_POINT_ERRORS],
        templates=TEMPLATES,
    output:
        page="results/gromacs-cases.html",
    log:
        "results/_logs/gromacs-cases.log",
    localrule: True
    params:
        published=[f"--published=gromacs-{case}={e}" for case, e in XPU_POINT_ERRORS.items()],
        note=(
            "XPU-Point's errors are read off its paper's figure, and are for 200 steps of an "
            "82,000-atom membrane on an A100, with launches serialised."
        ),
        code=stage_digest("overview"),
    shell:
        r"""
        {PYTHON:q} -m phasepoint overview {input.summaries:q} {params.published:q} \
            --title "GROMACS: six ways to share the work between CPU and GPU" \
            --published-by "XPU-Point's published error" \
            --note {params.note:q} \
            --output {output.page:q} 2>{log:q}
        """
