#include "run_cuda.cuh"

__global__ void saxpy(float a, const float *x, const float *y, float *out, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = a * x[i] + y[i];
}

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size() / 2;
    return run(input, n, argv[2], [=](const float *in, float *out) {
        saxpy<<<blocks_for(n), BLOCK>>>(2.7f, in, in + n, out, n);
    });
}
