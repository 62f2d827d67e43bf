# GROMACS for NVIDIA GPUs.
channels:
  - conda-forge
dependencies:
  - gromacs ==2026.3 nompi_cuda*
