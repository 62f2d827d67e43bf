# For `phasepoint run --slurm` and `snakemake --workflow-profile slurm`; see docs/cluster.md.
# It replaces profiles/default. It sets no `default-resources`, which are left to the site.
executor: slurm
jobs: 32
cores: all
slurm-jobname-prefix: phasepoint
# A shared file system may show a job's outputs late.
latency-wait: 60
show-failed-logs: true
rerun-incomplete: true
nolock: true
scheduler: greedy

# `phasepoint run` tries a killed job again, and asks for more.
# Run-times are in minutes. The rules themselves ask for the GPU.
set-resources:
  time: &measures
    slurm_extra: "'--exclusive'"
    # Negative means no request, so the job gets all of the node, whatever its size.
    # Snakemake takes a negative number only as the value of an expression.
    cpus_per_task: 0 - 1
    mem_mb: 16000 * attempt
    runtime: 60 * attempt
  time_early: *measures
  survey: *measures
  count: *measures
  measure_cpu_topology: *measures
  measure_gpu_topology: *measures
  measure_transfers: *measures
  port_check: *measures
  optimize: *measures

  # It must see the cores that the timing runs see: with fewer, GROMACS passes other markers.
  profile: &profiles
    <<: *measures
    runtime: 240 * attempt
  profile_for_designs: *profiles
  profile_in_simulator: *profiles
  profile_reuse: *profiles
  capture: *profiles
  simulate_whole: *profiles

  simulate:
    mem_mb: 4000 * attempt
    runtime: 60 * attempt

  aggregate: &analyses
    mem_mb: 8000 * attempt
    runtime: 30 * attempt
  select: *analyses
  compare: *analyses
  signature: *analyses
  select_for_designs: *analyses
  report_workload: *analyses

  build_backend: &small
    mem_mb: 4000 * attempt
    runtime: 15 * attempt
  build_machine_program: *small
  port_build: *small
  gromacs_input: *small
  graph_input: *small
  machine_report: *small
