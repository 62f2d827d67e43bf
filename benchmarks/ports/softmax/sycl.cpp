#include <cmath>

#include "run_sycl.hpp"

constexpr int WIDTH = 1024, GROUP = 256;

int main(int argc, char **argv) {
    const Signal input = read_input(argc, argv);
    const int rows = input.size() / WIDTH;
    return run(input, rows * WIDTH, argv[2], [=](sycl::queue &queue, const float *all_in, float *all_out) {
        // One work-group for each row.
        return queue.parallel_for(sycl::nd_range<1>(rows * GROUP, GROUP), [=](sycl::nd_item<1> item) {
            const float *in = all_in + item.get_group(0) * WIDTH;
            float *out = all_out + item.get_group(0) * WIDTH;
            const int first = item.get_local_id(0);
            float peak = -INFINITY, sum = 0;
            for (int k = first; k < WIDTH; k += GROUP) peak = sycl::fmax(peak, in[k]);
            peak = sycl::reduce_over_group(item.get_group(), peak, sycl::maximum<float>());
            for (int k = first; k < WIDTH; k += GROUP) sum += out[k] = sycl::exp(in[k] - peak);
            sum = sycl::reduce_over_group(item.get_group(), sum, sycl::plus<float>());
            for (int k = first; k < WIDTH; k += GROUP) out[k] /= sum;
        });
    });
}
