# Defaults. Override them with `--configfile mine.yaml`; docs/configuration.md explains each key.

# Your programs. With none, `snakemake` builds the report of the gromacs benchmark.
#   workloads:
#     mine: {command: ./solver big.mesh, inputs: [big.mesh], threads: 8}
workloads: {}

select:
  regions: 50
  seed: 0

timing:
  # Runs that selection looks at. With 0 it uses the vectors alone.
  pilots: 2
  # Runs that score the estimate, which selection never sees.
  runs: 5
  # How many of those are paired with a bare run, to measure the timer's overhead.
  baselines: 3

# What results/NAME/ncu-cold/estimates.csv extrapolates, by Nsight Compute's names.
ncu:
  metrics: [gpu__time_duration.sum, gpc__cycles_elapsed.max, dram__bytes.sum, smsp__inst_executed.sum]
  clock_control: none

# Installed tools and compiled profilers. Several folders of results can share one.
tools_dir: .phasepoint

# Existing installations, by the names in workflow/envs/. The rest come from conda-forge.
#   tools: {compiler: /usr, valgrind: /opt/valgrind}
tools: {}
