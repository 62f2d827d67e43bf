#include "run_cpp.hpp"

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size() / 2;
    return run(input, n, argv[2], [=](const float *in, float *out) {
        const float *x = in, *y = in + n;
        for (int i = 0; i < n; ++i) out[i] = 2.7f * x[i] + y[i];
    });
}
