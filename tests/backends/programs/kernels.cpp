// SYCL launches of two kernels, on a queue that does not ask for profiling.
#include <sycl/sycl.hpp>

int main() {
    sycl::queue queue{sycl::property::queue::in_order()};
    float *x = sycl::malloc_shared<float>(4096, queue);
    std::fill_n(x, 4096, 0.f);
    for (int round = 0; round < 100; round++) {
        queue.parallel_for<class light>(sycl::nd_range<1>(64, 32),
                                        [=](auto item) { x[item.get_global_id(0)] += 1; });
        queue.parallel_for<class heavy>(sycl::nd_range<1>(4096, 32), [=](auto item) {
            float &value = x[item.get_global_id(0)];
            for (int step = 0; step < 2000; step++) value = value * 0.5f + step;
        });
    }
    queue.wait();
    return x[0] < 1;
}
