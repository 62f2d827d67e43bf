# This build has the headers and libraries for an out-of-tree tool.
channels:
  - conda-forge
dependencies:
  - valgrind ==3.27.1
