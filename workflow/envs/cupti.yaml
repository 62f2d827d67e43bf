# CUPTI 13.0 and 13.4 return zeros without an error (docs/profiling.md). 12.9 also serves CUDA 13.
channels:
  - conda-forge
dependencies:
  - cuda-cupti-dev ==12.9.79
  - cuda-cudart-dev ==12.9.79
  - cuda-driver-dev ==12.9.79
  - cuda-crt-dev_linux-64 ==12.9.86
