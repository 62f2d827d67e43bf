"""Out: the inputs of benchmarks/workloads.yaml, in results/_inputs/."""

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
            --output {params.folder:q} 2>&1 | tee {log:q} >&2
        """
