# Profiles ./relax, tunes it on 3 steps, and predicts and measures the gain on all 300.
# Paths are those of the folder that gpu_runs.sh prepares.
workloads:
  relax:
    command: ./relax /dev/null 300 270336 1024 67584
    inputs: [relax]
    markers: cuda
    cpu_profiler: none
    timing: {pilots: 1, runs: 3, baselines: 0}

optimize:
  relax:
    source: relax.cu
    build: nvcc -O3 -arch=native {source} -o {program}
    run: "{program} {output} 3 270336 1024 67584"
    workload: relax
    options:
      - --whole-run={program} {output} 300 270336 1024 67584
      - '--report-regex={kernel}: (\S+) ms'
      - --dtype=float32
      - --runs=5
