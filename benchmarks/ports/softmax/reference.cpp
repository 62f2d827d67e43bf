#include <algorithm>
#include <cmath>

#include "run_cpp.hpp"

constexpr int WIDTH = 1024;

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int rows = input.size() / WIDTH;
    return run(input, rows * WIDTH, argv[2], [=](const float *in, float *out) {
        for (int row = 0; row < rows; ++row, in += WIDTH, out += WIDTH) {
            const float peak = *std::max_element(in, in + WIDTH);
            double sum = 0;  // so that the reference does not depend on the order of the terms
            for (int k = 0; k < WIDTH; ++k) sum += out[k] = std::exp(in[k] - peak);
            for (int k = 0; k < WIDTH; ++k) out[k] /= sum;
        }
    });
}
