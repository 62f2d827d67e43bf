# Settings for every run from this checkout. `--configfile mine.yaml` overrides them.
# docs/configuration.md explains each key and gives its default.

# Your programs. With none, `snakemake` builds the report of the gromacs benchmark.
#   workloads:
#     mine: {command: ./solver big.mesh, threads: 8, select: {regions: 20}}
workloads: {}

# Existing installations, by the names in workflow/envs/. The rest come from conda-forge.
#   tools: {compiler: /usr, valgrind: /opt/valgrind}
tools: {}
