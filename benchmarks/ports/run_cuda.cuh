// Runs a CUDA port. The first launch loads the module; events time the second.
#pragma once

#include "signal.hpp"

constexpr int BLOCK = 256;

inline int blocks_for(int threads) { return (threads + BLOCK - 1) / BLOCK; }

inline void check(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

template <class Launch>
int run(const Signal &input, int output_size, const char *path, Launch launch) {
    std::vector<float> output(output_size);
    float *in, *out, kernel_ms;
    cudaEvent_t start, stop;
    check(cudaMalloc(&in, input.size() * sizeof(float)));
    check(cudaMalloc(&out, output_size * sizeof(float)));
    check(cudaMemcpy(in, input.values.data(), input.size() * sizeof(float), cudaMemcpyHostToDevice));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    launch(in, out);
    check(cudaEventRecord(start));
    launch(in, out);
    check(cudaEventRecord(stop));
    check(cudaGetLastError());
    check(cudaMemcpy(output.data(), out, output_size * sizeof(float), cudaMemcpyDeviceToHost));
    check(cudaEventElapsedTime(&kernel_ms, start, stop));
    return finish(path, input, output, kernel_ms);
}
