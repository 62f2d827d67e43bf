# The example ports, in the form of a user's `ports`. inputs.py makes their inputs.
programs:
  fir: &example
    description: A 64-tap low-pass filter over audio.
    cpp: fir/reference.cpp
    cuda: fir/cuda.cu
    sycl: fir/sycl.cpp
    headers: [signal.hpp, fir/taps.hpp, run_cpp.hpp, run_cuda.cuh, run_sycl.hpp]
    inputs: [results/_inputs/ports/sweep-48k-mono.wav, results/_inputs/ports/sweep-44k-stereo.wav]
    report_regex: 'kernel: (\S+) ms'

  fuzz:
    <<: *example
    description: Distortion of audio by a hyperbolic tangent.
    cpp: fuzz/reference.cpp
    cuda: fuzz/cuda.cu
    sycl: fuzz/sycl.cpp
    headers: &harness [signal.hpp, run_cpp.hpp, run_cuda.cuh, run_sycl.hpp]

  saxpy:
    <<: *example
    description: a·x + y, where x and y are the halves of the input.
    cpp: saxpy/reference.cpp
    cuda: saxpy/cuda.cu
    sycl: saxpy/sycl.cpp
    headers: *harness
    inputs: [results/_inputs/ports/vectors.f32]
    atol: 1.0e-6

  softmax:
    <<: *example
    description: The softmax of each row of 1,024 values.
    cpp: softmax/reference.cpp
    cuda: softmax/cuda.cu
    sycl: softmax/sycl.cpp
    headers: *harness
    inputs: [results/_inputs/ports/logits.f32]
    # Most values are far below 1e-6, where an absolute tolerance would pass anything.
    atol: 0
    rtol: 1.0e-5
