#include "run_sycl.hpp"

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int n = input.size();
    return run(input, n, argv[2], [=](sycl::queue &queue, const float *in, float *out) {
        return queue.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) {
            out[i] = 0.8f * sycl::tanh(6.0f * in[i]);
        });
    });
}
