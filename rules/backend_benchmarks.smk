# Out: the inputs of the MPI benchmark, in results/_inputs/.

MELT = ROOT / "benchmarks/backends/melt.in"


rule lammps_input:
    """Put LAMMPS and its own mpirun beside the melt's input."""
    input:
        script=MELT,
        lammps=tool_receipt("lammps"),
    output:
        script="results/_inputs/lammps/melt.in",
        lmp="results/_inputs/lammps/lmp",
        mpirun="results/_inputs/lammps/mpirun",
    log:
        "results/_inputs/logs/lammps.log",
    localrule: True
    params:
        lmp=tool_program("lammps", "bin/lmp"),
        mpirun=tool_program("lammps", "bin/mpirun"),
    shell:
        r"""
        (cp {input.script:q} {output.script:q} && ln -s {params.lmp:q} {output.lmp:q} \
            && ln -s {params.mpirun:q} {output.mpirun:q}) 2>{log:q}
        """
