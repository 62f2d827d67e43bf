#include "run_sycl.hpp"
#include "taps.hpp"

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size(), channels = input.channels;
    const Taps taps = low_pass();
    return run(input, n, argv[2], [=](sycl::queue &queue, const float *in, float *out) {
        return queue.parallel_for(sycl::range<1>(n), [=](sycl::id<1> id) {
            const int i = id[0];
            float sum = 0;
            for (int k = 0; k < TAPS; ++k)
                if (k * channels <= i) sum += taps.weight[k] * in[i - k * channels];
            out[i] = sum;
        });
    });
}
