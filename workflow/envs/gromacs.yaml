# GROMACS for the CPU, with GNU OpenMP.
channels:
  - conda-forge
dependencies:
  - gromacs ==2026.3 nompi_h*
