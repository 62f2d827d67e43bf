#include <cmath>

#include "run_cuda.cuh"

constexpr int WIDTH = 1024;

template <class Combine>
__device__ float over_block(float value, Combine combine) {
    __shared__ float partial[BLOCK];
    __syncthreads();
    partial[threadIdx.x] = value;
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    }
    __syncthreads();
    return partial[0];
}

// One block for each row.
__global__ void softmax(const float *in, float *out) {
    in += blockIdx.x * WIDTH;
    out += blockIdx.x * WIDTH;
    float peak = -INFINITY, sum = 0;
    for (int k = threadIdx.x; k < WIDTH; k += BLOCK) peak = fmaxf(peak, in[k]);
    peak = over_block(peak, [](float a, float b) { return fmaxf(a, b); });
    for (int k = threadIdx.x; k < WIDTH; k += BLOCK) sum += out[k] = expf(in[k] - peak);
    sum = over_block(sum, [](float a, float b) { return a + b; });
    for (int k = threadIdx.x; k < WIDTH; k += BLOCK) out[k] /= sum;
}

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int rows = input.size() / WIDTH;
    return run(input, rows * WIDTH, argv[2], [=](const float *in, float *out) {
        softmax<<<rows, BLOCK>>>(in, out);
    });
}
