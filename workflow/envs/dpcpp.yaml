# Intel's SYCL compiler and its OpenCL runtime for the CPU. It is large: see `ports.install`.
channels:
  - conda-forge
dependencies:
  - dpcpp_linux-64 ==2025.3.2
  - intel-opencl-rt ==2025.3.2
