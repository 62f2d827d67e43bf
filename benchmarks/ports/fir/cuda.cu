#include "run_cuda.cuh"
#include "taps.hpp"

__global__ void fir(const float *in, float *out, int n, int channels, Taps taps) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0;
    for (int k = 0; k < TAPS; ++k)
        if (k * channels <= i) sum += taps.weight[k] * in[i - k * channels];
    out[i] = sum;
}

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size();
    const Taps taps = low_pass();
    return run(input, n, argv[2], [&](const float *in, float *out) {
        fir<<<blocks_for(n), BLOCK>>>(in, out, n, input.channels, taps);
    });
}
