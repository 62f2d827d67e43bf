# LAMMPS for the CPU, with Open MPI.
channels:
  - conda-forge
dependencies:
  - lammps ==2025.07.22 cpu_py312_*_mpi_openmpi_*
