# The libraries under native/steady: Google Benchmark and libnuma.
channels:
  - conda-forge
dependencies:
  - benchmark ==1.9.4
  - libnuma ==2.0.18
