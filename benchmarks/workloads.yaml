# The benchmarks, in the form of a user's `workloads`. rules/benchmarks.smk makes their inputs.
# GROMACS runs with its tuning and load balancing off, so that every run passes the same markers.
workloads:
  gromacs: &gromacs
    description: GROMACS on the CPU; ethanol in water, 5,000 atoms, 1,000 steps.
    command: >-
      results/_inputs/gromacs-small/gmx mdrun -s results/_inputs/gromacs-small/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000 -nb cpu
    inputs: [results/_inputs/gromacs-small/gmx, results/_inputs/gromacs-small/run.tpr]
    scratch: true
    threads: 2
    markers: openmp
    cpu_profiler: native
    # The wall time of the main loop, which mdrun prints after the time of all cores.
    reported_time: 'Time: +\S+ +(\S+)'

  gromacs-short:
    <<: *gromacs
    description: The first 100 steps of the gromacs workload, for a quick trial.
    command: >-
      results/_inputs/gromacs-small/gmx mdrun -s results/_inputs/gromacs-small/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 100 -nb cpu
    cpu_profiler: valgrind
    timing: {pilots: 1, runs: 2, baselines: 1}

  # XPU-Point's six ways to divide the work between CPU and GPU.
  gromacs-a: &offload
    <<: *gromacs
    description: "GROMACS case A. On the GPU: non-bonded forces."
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000
      -nb gpu -update cpu -pme cpu -pmefft cpu -bonded cpu
    inputs: [results/_inputs/gromacs-large/gmx, results/_inputs/gromacs-large/run.tpr]
    threads: 8
    markers: cuda

  gromacs-b:
    <<: *offload
    description: "GROMACS case B. On the GPU: non-bonded forces, bonded forces."
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000
      -nb gpu -update cpu -pme cpu -pmefft cpu -bonded gpu

  gromacs-c:
    <<: *offload
    description: "GROMACS case C. On the GPU: non-bonded forces, PME but not its FFTs."
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000
      -nb gpu -update cpu -pme gpu -pmefft cpu -bonded cpu

  gromacs-d:
    <<: *offload
    description: "GROMACS case D. On the GPU: non-bonded forces, PME but not its FFTs, bonded forces."
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000
      -nb gpu -update cpu -pme gpu -pmefft cpu -bonded gpu

  gromacs-e:
    <<: *offload
    description: "GROMACS case E. On the GPU: non-bonded forces, PME."
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000
      -nb gpu -update cpu -pme gpu -pmefft gpu -bonded cpu

  gromacs-f:
    <<: *offload
    description: "GROMACS case F. On the GPU: non-bonded forces, PME, bonded forces."
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 1000
      -nb gpu -update cpu -pme gpu -pmefft gpu -bonded gpu

  gromacs-long:
    <<: *offload
    description: GROMACS case E for 20,000 steps, which launch a quarter of a million kernels.
    command: >-
      results/_inputs/gromacs-large/gmx mdrun -s results/_inputs/gromacs-large/run.tpr
      -ntmpi 1 -notunepme -dlb no -nstlist 20 -noconfout -nsteps 20000
      -nb gpu -update cpu -pme gpu -pmefft gpu -bonded cpu

  # These need PyTorch with CUDA in the `python3` on the PATH. The first two have marks.
  pytorch-train: &pytorch
    description: PyTorch, 80 training steps of a four-layer transformer.
    command: python3 results/_inputs/pytorch/transformer.py train 80
    inputs: [results/_inputs/pytorch/transformer.py, results/_inputs/pytorch/phasepoint.py]
    threads: 4
    markers: cuda
    cpu_profiler: none
    reported_time: 'main loop: (\S+) s'

  pytorch-infer:
    <<: *pytorch
    description: PyTorch, 400 batches of varying size and length through a four-layer transformer.
    command: python3 results/_inputs/pytorch/transformer.py infer 400

  decode: &python
    description: PyTorch, 750 tokens of a twelve-layer language model's decode loop.
    command: python3 results/_inputs/pytorch/decode.py 750
    inputs: [results/_inputs/pytorch/decode.py]
    reported_time: 'main loop: (\S+) s'

  resnet:
    <<: *python
    description: PyTorch, 350 training steps of ResNet-50, after cuDNN's tuning.
    command: python3 results/_inputs/pytorch/resnet.py 350
    inputs: [results/_inputs/pytorch/resnet.py]

  replay:
    <<: *python
    description: PyTorch, 1,000 replays of an fp16 transformer as one CUDA graph.
    command: python3 results/_inputs/pytorch/replay.py 1000
    inputs: [results/_inputs/pytorch/replay.py]

  jax:
    <<: *python
    description: JAX, 1,000 training steps of a four-layer attention network.
    command: python3 results/_inputs/pytorch/jax_loop.py 1000
    inputs: [results/_inputs/pytorch/jax_loop.py]

  graph: &graph
    description: 1,000 breadth-first searches of a power-law graph with a million edges, in CUDA.
    command: results/_inputs/graph/bfs 1000
    threads: 1
    markers: cuda
    reported_time: 'main loop: (\S+) s'

  graph-short:
    <<: *graph
    description: 200 of the graph workload's searches; few enough for Nsight Compute to see them all.
    command: results/_inputs/graph/bfs 200

  lammps-mpi:
    description: LAMMPS on two MPI ranks; a crystal of 8,788 atoms melts in 1,500 steps.
    launcher: results/_inputs/lammps/mpirun -np 2 --mca pml ob1 --mca btl self,sm
    command: results/_inputs/lammps/lmp -in results/_inputs/lammps/melt.in -log none
    inputs: [results/_inputs/lammps/mpirun, results/_inputs/lammps/melt.in]
    # A rank that waits then gives its core up, which matters where there are only two.
    environment: {OMPI_MCA_mpi_yield_when_idle: 1}
    threads: 1
    markers: mpi
    reported_time: 'Loop time of (\S+)'
