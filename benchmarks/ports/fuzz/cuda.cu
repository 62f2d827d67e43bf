#include "run_cuda.cuh"

__global__ void fuzz(const float *in, float *out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 0.8f * tanhf(6.0f * in[i]);
}

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size();
    return run(input, n, argv[2], [=](const float *in, float *out) {
        fuzz<<<blocks_for(n), BLOCK>>>(in, out, n);
    });
}
