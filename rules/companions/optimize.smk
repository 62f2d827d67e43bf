# In: a CUDA file under `optimize` in the config. Out: results/optimize/NAME.

import sys

from phasepoint.formats.sections import Name, validated
from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, contents_of, plain_errors, repeated
from phasepoint.pipeline.plan import Plan
from phasepoint.support.errors import InputError
from phasepoint.support.shipped import PACKAGE

flow = Flow(config, checkpoints)

PROGRAMS = {}
if flow.settings.optimize:
    from phasepoint.companions.optimize.settings import Program

    with plain_errors():
        PROGRAMS = validated(dict[Name, Program], flow.settings.optimize, "optimize")


def optimize_settings(wildcards):
    with plain_errors():
        if wildcards.program not in PROGRAMS:
            raise InputError(f"config: optimize has no {wildcards.program}. Declare it there.")
    return PROGRAMS[wildcards.program]


def optimize_files(wildcards):
    with plain_errors():
        return optimize_settings(wildcards).files()


def optimize_flags(wildcards):
    return {word.partition("=")[0] for word in optimize_settings(wildcards).options}


def optimize_timer(wildcards):
    """The back end that timed the workload, unless the options say how to time the kernels."""
    clocked = optimize_flags(wildcards) & {"--timer", "--report-regex"}
    return flow.built(["cupti"]) if optimize_settings(wildcards).workload and not clocked else []


def optimize_topology(wildcards):
    options = optimize_flags(wildcards)
    gpu = flow.settings.machine.gpu
    measured = flow.gpu_count() if gpu == "auto" else gpu != "none"
    sized = "--topology" in options or {"--csize", "--nblks"} <= options
    return ["results/machine/gpu-topology.json"] if measured and not sized else []


def optimize_profile(wildcards):
    if not (workload := optimize_settings(wildcards).workload):
        return []
    with plain_errors():
        runs = Plan(flow.workloads[workload], "cuda").scoring_runs
    files = ["markers.txt", "gpu_ns/regions.csv", *(f"timing/{run}.csv" for run in runs)]
    return [f"results/{workload}/{file}" for file in files]


def optimize_words(wildcards):
    settings = optimize_settings(wildcards)
    words = [settings.source, f"--build={settings.build}", f"--run={settings.run}"]
    if workload := settings.workload:
        words.append(f"--profile=results/{workload}")
    words += [f"--timer={f}/libphasepoint_cupti_timer.so" for f in optimize_timer(wildcards)]
    return words + repeated("--topology", optimize_topology(wildcards)) + settings.options


rule optimize:
    """Try a file's rewrites. It claims every core, so nothing runs beside it."""
    input:
        files=optimize_files,
        topology=optimize_topology,
        profile=optimize_profile,
        timer=optimize_timer,
        prelude=PACKAGE / "companions/optimize/prelude.h",
    output:
        folder=directory("results/optimize/{program}"),
    log:
        "results/optimize/_logs/{program}.log",
    wildcard_constraints:
        program=r"[A-Za-z0-9][\w-]*",
    threads: workflow.cores
    resources:
        gpu=lambda wildcards: int(bool(flow.gpu_count())),
    params:
        words=optimize_words,
        contents=lambda wildcards: contents_of(optimize_files(wildcards)),
        code=lambda wildcards: stage_digest("optimize"),
    shell:
        r"""
        {sys.executable:q} -m phasepoint optimize --output {output.folder:q} --jobs {threads} \
            {params.words:q} 2>&1 | tee {log:q}
        """
