#include <cmath>

#include "run_cpp.hpp"

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size();
    return run(input, n, argv[2], [=](const float *in, float *out) {
        for (int i = 0; i < n; ++i) out[i] = 0.8f * std::tanh(6.0f * in[i]);
    });
}
