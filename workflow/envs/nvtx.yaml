# NVTX's headers, for `window: {nvtx: NAME}`.
channels:
  - conda-forge
dependencies:
  - cuda-nvtx-dev ==12.9.79
