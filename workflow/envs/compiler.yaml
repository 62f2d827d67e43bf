# The old sysroot lets what it builds load on any host with glibc 2.28 or later.
channels:
  - conda-forge
dependencies:
  - gcc ==14.3.0
  - gxx ==14.3.0
  - sysroot_linux-64 ==2.28
