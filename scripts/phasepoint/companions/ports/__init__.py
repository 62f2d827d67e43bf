"""Check that CUDA and SYCL ports compute what their C++ reference does, and time them."""
