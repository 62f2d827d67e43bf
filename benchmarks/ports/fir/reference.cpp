#include "run_cpp.hpp"
#include "taps.hpp"

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size(), channels = input.channels;
    const Taps taps = low_pass();
    return run(input, n, argv[2], [&](const float *in, float *out) {
        for (int i = 0; i < n; ++i) {
            float sum = 0;
            for (int k = 0; k < TAPS && k * channels <= i; ++k) sum += taps.weight[k] * in[i - k * channels];
            out[i] = sum;
        }
    });
}
