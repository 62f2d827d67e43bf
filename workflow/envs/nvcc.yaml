# What CUDA 12.9 builds also runs under CUDA 13's drivers.
channels:
  - conda-forge
dependencies:
  - cuda-nvcc-impl ==12.9.86
  - cuda-cudart-dev ==12.9.79
  - cuda-nvtx-dev ==12.9.79
