# Out: the inputs of benchmarks/workloads.yaml, in results/_inputs/.

BENCHMARKS = ROOT / "benchmarks"
GROMACS_SYSTEMS = {
    "small": {"tool": "gromacs", "box_nm": 3.72},
    "large": {"tool": "gromacs-cuda", "box_nm": 9.31},
}


rule gromacs_input:
    """Solvate and minimise a box of ethanol in water."""
    input:
        script=BENCHMARKS / "gromacs/prepare.py",
        settings=sorted((BENCHMARKS / "gromacs").glob("*.mdp")),
        gromacs=lambda wildcards: tool_receipt(GROMACS_SYSTEMS[wildcards.system]["tool"]),
    output:
        tpr="results/_inputs/gromacs-{system}/run.tpr",
        gmx="results/_inputs/gromacs-{system}/gmx",
    log:
        "results/_inputs/logs/gromacs-{system}.log",
    wildcard_constraints:
        system="|".join(GROMACS_SYSTEMS),
    threads: 8
    params:
        box_nm=lambda wildcards: GROMACS_SYSTEMS[wildcards.system]["box_nm"],
        folder=subpath(output.tpr, parent=True),
    shell:
        r"""
        {PYTHON:q} {input.script:q} \
            --gromacs {input.gromacs:q} \
            --box {params.box_nm} \
            --output {params.folder:q} 2>&1 | tee {log:q}
        """


rule pytorch_input:
    """Put the model beside a copy of the marks, which PyTorch's Python may not have installed."""
    input:
        model=BENCHMARKS / "pytorch/transformer.py",
        marks=PACKAGE / "annotate.py",
    output:
        model="results/_inputs/pytorch/transformer.py",
        marks="results/_inputs/pytorch/phasepoint.py",
    log:
        "results/_inputs/logs/pytorch.log",
    localrule: True
    shell:
        "(cp {input.model:q} {output.model:q} && cp {input.marks:q} {output.marks:q}) 2> {log:q}"


rule graph_input:
    """Compile the breadth-first search."""
    input:
        source=BENCHMARKS / "graph/bfs.cu",
        header=NATIVE / "include/phasepoint.h",
        tools=[tool_receipt("nvcc"), tool_receipt("compiler")],
    output:
        program="results/_inputs/graph/bfs",
    log:
        "results/_inputs/logs/graph.log",
    params:
        include=subpath(input.header, parent=True),
        nvcc=tool_program("nvcc", "bin/nvcc"),
        host=tool_program("compiler", "bin/g++"),
    shell:
        r"""
        {params.nvcc:q} -ccbin {params.host:q} -O2 -arch=all-major -I {params.include:q} \
            {input.source:q} -ldl -o {output.program:q} 2>{log:q}
        """
