# NVBit runs both of these while it profiles.
channels:
  - conda-forge
dependencies:
  - cuda-nvdisasm ==12.9.88
  - cuda-cuobjdump ==12.9.82
