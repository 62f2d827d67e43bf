# Nsight Compute. It must be at least as new as the driver's CUDA release needs.
channels:
  - conda-forge
dependencies:
  - nsight-compute ==2025.3.1.4
