cores: all
resources:
  gpu: 1
show-failed-logs: true
# With these two, the same command resumes a killed run. The Snakefile takes its own lock.
rerun-incomplete: true
nolock: true
# The default solver starts a process between jobs and gains nothing on so small a graph.
scheduler: greedy
