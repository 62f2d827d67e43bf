# Out: the inputs of benchmarks/workloads.yaml, in results/_inputs/, and the page of six cases.

import sys

from phasepoint.pipeline.digest import stage_digest
from phasepoint.pipeline.flow import Flow, files_in
from phasepoint.pipeline.freshness import Freshness, sources_digest
from phasepoint.support.shipped import NATIVE, PACKAGE, ROOT

flow = Flow(config, checkpoints)
fresh = Freshness(flow, workflow)

BENCHMARKS = ROOT / "benchmarks"
GROMACS_SYSTEMS = {
    "small": {"tool": "gromacs", "box_nm": 3.72},
    "large": {"tool": "gromacs-cuda", "box_nm": 9.31},
}
GROMACS_SETTINGS = sorted((BENCHMARKS / "gromacs").glob("*.mdp"))
GRAPH_SOURCE = BENCHMARKS / "graph/bfs.cu"


def gromacs_receipt(wildcards):
    return flow.tool_receipt(GROMACS_SYSTEMS[wildcards.system]["tool"])


rule gromacs_input:
    """Solvate and minimise a box of ethanol in water."""
    input:
        lambda wildcards: fresh.until_made(
            [f"results/_inputs/gromacs-{wildcards.system}/{name}" for name in ("run.tpr", "gmx")],
            GROMACS_SETTINGS,
            [gromacs_receipt(wildcards)],
        ),
    output:
        tpr="results/_inputs/gromacs-{system}/run.tpr",
        gmx="results/_inputs/gromacs-{system}/gmx",
    log:
        "results/_inputs/logs/gromacs-{system}.log",
    wildcard_constraints:
        system="|".join(GROMACS_SYSTEMS),
    threads: 8
    params:
        script=BENCHMARKS / "gromacs/prepare.py",
        gromacs=gromacs_receipt,
        digest=sources_digest(GROMACS_SETTINGS),
        box_nm=lambda wildcards: GROMACS_SYSTEMS[wildcards.system]["box_nm"],
        folder=subpath(output.tpr, parent=True),
    shell:
        r"""
        {sys.executable:q} {params.script:q} \
            --gromacs {params.gromacs:q} \
            --box {params.box_nm} \
            --output {params.folder:q} 2>&1 | tee {log:q}
        echo {params.digest} >{params.folder:q}/sources
        """


rule gpu_program:
    """Copy a benchmark's program, which the host's own Python runs."""
    input:
        program=lambda wildcards: (
            PACKAGE / "annotate.py"
            if wildcards.name == "phasepoint"
            else BENCHMARKS / f"gpu/{wildcards.name}.py"
        ),
    output:
        program="results/_inputs/pytorch/{name}.py",
    log:
        "results/_inputs/logs/pytorch-{name}.log",
    localrule: True
    shell:
        "cp {input.program:q} {output.program:q} 2>{log:q}"


rule graph_input:
    """Compile the breadth-first search."""
    input:
        lambda wildcards: fresh.until_made(
            ["results/_inputs/graph/bfs"],
            [GRAPH_SOURCE],
            [flow.tool_receipt("nvcc"), flow.tool_receipt("compiler")],
        ),
    output:
        program="results/_inputs/graph/bfs",
    log:
        "results/_inputs/logs/graph.log",
    params:
        include=NATIVE / "include",
        source=GRAPH_SOURCE,
        digest=sources_digest([GRAPH_SOURCE]),
        nvcc=flow.tool_program("nvcc", "bin/nvcc"),
        host=flow.tool_program("compiler", "bin/g++"),
    shell:
        r"""
        {params.nvcc:q} -ccbin {params.host:q} -O2 -arch=all-major -I {params.include:q} \
            {params.source:q} -ldl -o {output.program:q} 2>{log:q}
        echo {params.digest} >results/_inputs/graph/sources
        """


rule lammps_input:
    """Put LAMMPS and its own mpirun beside the melt's input."""
    input:
        script=BENCHMARKS / "backends/melt.in",
        lammps=flow.tool_receipt("lammps"),
    output:
        script="results/_inputs/lammps/melt.in",
        lmp="results/_inputs/lammps/lmp",
        mpirun="results/_inputs/lammps/mpirun",
    log:
        "results/_inputs/logs/lammps.log",
    localrule: True
    params:
        lmp=flow.tool_program("lammps", "bin/lmp"),
        mpirun=flow.tool_program("lammps", "bin/mpirun"),
    shell:
        r"""
        (cp {input.script:q} {output.script:q} && ln -s {params.lmp:q} {output.lmp:q} \
            && ln -s {params.mpirun:q} {output.mpirun:q}) 2>{log:q}
        """


# Read off the figure in XPU-Point's paper.
XPU_POINT_ERRORS = {"a": 0.5, "b": 0.3, "c": 6.0, "d": 4.0, "e": 1.7, "f": 3.7}


rule gromacs_cases:
    """Build all six offload cases, and compare their errors and speed-ups."""
    input:
        summaries=[f"results/gromacs-{case}/summary.json" for case in XPU_POINT_ERRORS],
        templates=files_in(PACKAGE / "support/templates", PACKAGE / "report/templates"),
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
        {sys.executable:q} -m phasepoint overview {input.summaries:q} {params.published:q} \
            --title "GROMACS: six ways to share the work between CPU and GPU" \
            --published-by "XPU-Point's published error" \
            --note {params.note:q} \
            --output {output.page:q} 2>{log:q}
        """
