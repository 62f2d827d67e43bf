# Profiles ./relax, tunes it on 3 steps, and predicts and measures the gain on all 200.
# Paths are those of the folder that gpu_runs.sh prepares.
workloads:
  relax:
    command: ./relax /dev/null 200 270336 1000 67584
    inputs: [relax]
    markers: cuda
    cpu_profiler: none
    timing: {pilots: 1, runs: 2, baselines: 0}

optimize:
  relax:
    source: relax.cu
    build: nvcc -O3 -arch=native {source} -o {program}
    run: "{program} {output} 3 270336 1000 67584"
    workload: relax
    options:
      - --whole-run={program} {output} 200 270336 1000 67584
      - --dtype=float32
      - --runs=5
      - --sanitizer=compute-sanitizer
      - --sanitizer-run={program} {output} 1 600 300 700
